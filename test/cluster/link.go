package cluster

import (
	"net"
	"sync"
)

// link carries TCP connections to one loopback address. While it is cut it
// holds their bytes back, as a network does, and they arrive late when it is mended.
type link struct {
	listener net.Listener
	to       string
	// open is locked while the link is cut.
	open sync.RWMutex
	cut  bool
}

func newLink(to string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener, to: to}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(near)
		}
	}()
	return l, nil
}

func (l *link) address() string { return l.listener.Addr().String() }

func (l *link) setCut(cut bool) {
	if cut && !l.cut {
		l.open.Lock()
	} else if l.cut && !cut {
		l.open.Unlock()
	}
	l.cut = cut
}

func (l *link) await() {
	l.open.RLock()
	defer l.open.RUnlock()
}

func (l *link) carry(near net.Conn) {
	l.await()
	far, err := net.Dial("tcp", l.to)
	if err != nil {
		_ = near.Close()
		return
	}
	go l.pump(near, far)
	l.pump(far, near)
}

func (l *link) pump(to, from net.Conn) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		l.await()
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (l *link) close() error {
	l.setCut(false)
	return l.listener.Close()
}
