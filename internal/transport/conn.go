package transport

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

const (
	handshakeTimeout = 10 * time.Second
	// stallTimeout is how long a peer may take none of our bytes.
	stallTimeout = 60 * time.Second
	// maxQueued bytes may wait for one peer; beyond that it is cut off.
	maxQueued    = 64 << 20
	greetingSize = 64

	commandPing      = "\x04PING"
	commandPong      = "\x04PONG"
	commandSubscribe = "\x09SUBSCRIBE"
)

var errSlowPeer = errors.New("the peer does not keep up with what is sent to it")

// conn is one ZMTP connection. One goroutine reads it; any may send.
type conn struct {
	frameReader
	raw net.Conn
	// socket is raw's descriptor, or nil if it has none.
	socket syscall.RawConn
	// disown lets a minion's session forget a connection that has closed.
	disown func() bool
	// idle is how long a read may wait for its next bytes. Zero leaves the deadline alone.
	idle time.Duration

	mu       sync.Mutex
	queue    net.Buffers
	queued   int
	draining bool
	err      error
}

func newConn(raw net.Conn, limit int) *conn {
	c := &conn{raw: raw}
	if socket, ok := raw.(syscall.Conn); ok {
		c.socket, _ = socket.SyscallConn()
	}
	c.in, c.limit = bufio.NewReaderSize(idleReader{c}, 1024), limit
	return c
}

type idleReader struct{ c *conn }

func (r idleReader) Read(p []byte) (int, error) {
	if r.c.idle > 0 {
		if err := r.c.raw.SetReadDeadline(time.Now().Add(r.c.idle)); err != nil {
			return 0, err
		}
	}
	return r.c.raw.Read(p)
}

// handshake exchanges greetings. zmq4 trusts its peer, so it is shown only a
// small READY command, and its panics on a malformed one are errors.
func (c *conn) handshake(kind zmq4.SocketType) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("malformed ZeroMQ handshake: %v", problem)
		}
	}()
	if err := c.raw.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	if _, err := zmq4.Open(&handshakeGuard{Conn: c.raw, c: c}, null.Security(), kind, nil, false, nil); err != nil {
		return err
	}
	return c.raw.SetDeadline(time.Time{})
}

// handshakeGuard gives zmq4 the greeting and one checked frame, and joins its small writes.
type handshakeGuard struct {
	net.Conn
	c             *conn
	unsent        []byte
	read, allowed int
}

func (g *handshakeGuard) Write(p []byte) (int, error) {
	g.unsent = append(g.unsent, p...)
	return len(p), nil
}

func (g *handshakeGuard) Read(p []byte) (int, error) {
	if len(g.unsent) > 0 {
		if _, err := g.Conn.Write(g.unsent); err != nil {
			return 0, err
		}
		g.unsent = nil
	}
	switch g.read {
	case 0:
		g.allowed = greetingSize
	case greetingSize:
		flags, size, length, err := g.c.peekHeader()
		if err != nil {
			return 0, err
		}
		if flags&^flagLong != flagCommand || size > maxSmallFrame {
			return 0, errors.New("the first frame is not a READY command")
		}
		g.allowed += length + int(size)
	case g.allowed:
		return 0, io.ErrUnexpectedEOF
	}
	n, err := g.c.in.Read(p[:min(len(p), g.allowed-g.read)])
	g.read += n
	return n, err
}

// next returns the last frame of the next message, and answers heartbeats on
// the way. A SUBSCRIBE command is returned in the form that ZMTP 3.0 gives it.
func (c *conn) next() ([]byte, error) {
	for frames := 0; frames < maxFrames; {
		flags, body, err := c.frame()
		switch {
		case err != nil:
			return nil, c.failure(err)
		case flags&flagCommand != 0:
			if topic, ok := bytes.CutPrefix(body, []byte(commandSubscribe)); ok {
				return append([]byte{1}, topic...), nil
			}
			if rest, ok := bytes.CutPrefix(body, []byte(commandPing)); ok && len(rest) >= 2 {
				c.sendHeartbeat(commandPong + string(rest[2:]))
			}
		case flags&flagMore != 0:
			frames++
		default:
			return body, nil
		}
	}
	return nil, errors.New("too many frames in one message")
}

// hungUp reports whether the peer has closed its end, and left nothing unread.
func (c *conn) hungUp() (closed bool) {
	if c.socket != nil {
		_ = c.socket.Control(func(fd uintptr) {
			n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
			closed = n == 0 && err == nil || err == syscall.ECONNRESET
		})
	}
	return closed
}

func (c *conn) ping() { c.sendHeartbeat(commandPing + "\x00\x00") }

// sendHeartbeat skips its turn when other bytes wait: those prove life as well.
func (c *conn) sendHeartbeat(command string) {
	c.mu.Lock()
	busy := c.queued > 0
	c.mu.Unlock()
	if !busy {
		c.post(appendFrame(nil, flagCommand, []byte(command)))
	}
}

// post queues frames, which must not change afterwards. It never waits, and frames that follow at once share a write.
func (c *conn) post(frames ...[]byte) {
	if c.enqueue(frames...) {
		go c.drain()
	}
}

// send is post for a caller that can wait: it does the writing, unless another goroutine is at it.
func (c *conn) send(frames []byte) {
	if c.enqueue(frames) && !c.flushed() {
		c.drain()
	}
}

// enqueue reports whether the caller must now drain.
func (c *conn) enqueue(frames ...[]byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued > maxQueued {
		c.closeLocked(errSlowPeer)
	}
	if c.err != nil {
		return false
	}
	for _, part := range frames {
		c.queue = append(c.queue, part)
		c.queued += len(part)
	}
	start := !c.draining
	c.draining = true
	return start
}

// flushed writes as much of the first frame as the socket takes at once.
// It is for the caller who must drain, and reports whether that is no longer so.
func (c *conn) flushed() bool {
	c.mu.Lock()
	queue := c.queue
	c.mu.Unlock()
	if len(queue) == 0 || c.socket == nil {
		return false
	}
	written := 0
	_ = c.socket.Control(func(fd uintptr) { written, _ = syscall.Write(int(fd), queue[0]) }) // drain meets any failure again
	c.mu.Lock()
	defer c.mu.Unlock()
	if written > 0 && c.err == nil {
		if c.queue[0], c.queued = c.queue[0][written:], c.queued-written; c.queued == 0 {
			c.queue, c.draining = nil, false
		}
	}
	return !c.draining
}

func (c *conn) drain() {
	for {
		c.mu.Lock()
		batch := c.queue
		c.queue, c.queued, c.draining = nil, 0, len(batch) > 0
		c.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if err := c.write(batch); err != nil {
			c.close(err)
		}
	}
}

func (c *conn) write(batch net.Buffers) error {
	for {
		if err := c.raw.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
			return err
		}
		n, err := batch.WriteTo(c.raw)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if n == 0 {
			return errSlowPeer
		}
	}
}

// close ends the connection. The first reason given is the one that readers see.
func (c *conn) close(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked(reason)
}

func (c *conn) closeLocked(reason error) {
	if c.err == nil {
		c.err, c.queue, c.queued = reason, nil, 0
		_ = c.raw.Close()
	}
}

// failure closes the connection and returns why it ended.
func (c *conn) failure(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked(err)
	return c.err
}
