package fault

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// proxy is the network between the minion and the master.
type proxy struct {
	// While these are set, bytes vanish on their way. A connection that has lost
	// some stays open and carries no more that way, not even its end.
	loseUp, loseDown atomic.Bool
}

// viaProxy has the minion reach the master through a proxy, with a heartbeat short enough for a test.
func (r *rig) viaProxy() *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.write("web/minion.d/proxy.conf", fmt.Sprintf("master: '%s'\nmaster_alive_interval: 0.5\n", listener.Addr()))
	p := new(proxy)
	var work sync.WaitGroup
	r.Cleanup(func() {
		r.must(listener.Close())
		work.Wait()
	})
	work.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			defer func() { _ = near.Close() }()
			if p.loseUp.Load() || p.loseDown.Load() {
				_ = near.Close() // or the minion would wait for its handshake to time out
				continue
			}
			far, err := net.Dial("tcp", r.lab.Address())
			if err != nil {
				_ = near.Close()
				continue
			}
			defer func() { _ = far.Close() }()
			work.Go(func() { carry(near, far, &p.loseUp) })
			work.Go(func() { carry(far, near, &p.loseDown) })
		}
	})
	return p
}

func carry(from, to net.Conn, lose *atomic.Bool) {
	buffer, broken := make([]byte, 32<<10), false
	for {
		n, err := from.Read(buffer)
		if broken = broken || lose.Load(); !broken {
			if _, _ = to.Write(buffer[:n]); err != nil {
				_ = to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}

func (p *proxy) partition(on bool) {
	p.loseUp.Store(on)
	p.loseDown.Store(on)
}
