package master

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"brine/internal/client"
	"brine/internal/host/user"
	"brine/internal/unixsock"
)

const (
	maxUserConnections = 128
	maxUserRequest     = 16 << 20
)

// openAccess opens the ways in for Python's tools, and for other users if the configuration gives them any rights.
func (m *Master) openAccess() (closeAll func(), err error) {
	if err := m.inviteTools(); err != nil {
		return nil, err
	}
	if m.cfg.PublisherACL.Len() == 0 && m.cfg.ExternalAuth.Len() == 0 {
		return m.dismissTools, nil
	}
	listener, err := unixsock.Listen(client.UserSocketPath(m.cfg.SockDir), 0o666)
	if err != nil {
		return nil, err
	}
	guests := &guests{open: map[uint32]int{}}
	m.services = append(m.services, func(ctx context.Context) error {
		listener.Serve(ctx, func(conn *net.UnixConn) { m.serveUser(ctx, conn, guests) })
		return nil
	})
	return func() {
		m.dismissTools()
		_ = listener.Close()
	}, nil
}

// guests counts each user's connections.
type guests struct {
	mu   sync.Mutex
	open map[uint32]int
}

func (g *guests) add(uid uint32, n int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open[uid] += n
	return g.open[uid]
}

// serveUser trusts nobody, not even root, who has a socket of their own.
func (m *Master) serveUser(ctx context.Context, conn *net.UnixConn, guests *guests) {
	uid, err := peerUID(conn)
	if err != nil {
		m.log.Error("Could not tell who connected", "err", err)
		return
	}
	defer guests.add(uid, -1)
	if guests.add(uid, 1) > maxUserConnections {
		return
	}
	m.serveCommand(ctx, io.LimitReader(conn, maxUserRequest), conn, origin{account: user.Name(ctx, int(uid))})
}

func peerUID(conn *net.UnixConn) (uint32, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var optErr error
	err = raw.Control(func(fd uintptr) { peer, optErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(err, optErr); err != nil {
		return 0, err
	}
	return peer.Uid, nil
}
