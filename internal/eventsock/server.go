package eventsock

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"sync"

	"brine/internal/unixsock"
	"brine/internal/value"
)

// Options describes a pair of sockets.
type Options struct {
	PubPath, PullPath string
	// PubMode is the pub socket's mode. The pull socket's is 0600.
	PubMode fs.FileMode
	Framing Framing
	// Feed writes events to one reader of the pub socket until ctx ends, which it does when the reader leaves.
	Feed func(ctx context.Context, out *Writer) error
	// Fire receives what is written to the pull socket.
	Fire func(ctx context.Context, tag string, data *value.Dict) error
	Log  *slog.Logger
}

// Server is a listening pair of sockets.
type Server struct {
	opts      Options
	pub, pull *unixsock.Listener
}

// Listen creates the sockets. Run removes them when it ends.
func Listen(opts Options) (*Server, error) {
	pub, err := unixsock.Listen(opts.PubPath, opts.PubMode)
	if err != nil {
		return nil, err
	}
	pull, err := unixsock.Listen(opts.PullPath, 0o600)
	if err != nil {
		return nil, errors.Join(err, pub.Close())
	}
	return &Server{opts, pub, pull}, nil
}

// Run serves both sockets until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	var pulling sync.WaitGroup
	pulling.Go(func() { s.pull.Serve(ctx, func(conn *net.UnixConn) { s.drain(ctx, conn) }) })
	s.pub.Serve(ctx, func(conn *net.UnixConn) { s.feed(ctx, conn) })
	pulling.Wait()
	return nil
}

// Close gives up the sockets of a server that will not Run.
func (s *Server) Close() error { return errors.Join(s.pub.Close(), s.pull.Close()) }

func (s *Server) drain(ctx context.Context, conn net.Conn) {
	for reader := NewReader(conn); ; {
		tag, data, err := reader.Next()
		if err == nil {
			err = s.opts.Fire(ctx, tag, data)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) && ctx.Err() == nil {
				s.opts.Log.Warn("Refused an event from the pull socket", "err", err)
			}
			return
		}
	}
}

func (s *Server) feed(ctx context.Context, conn net.Conn) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // readers send nothing, so this ends when one leaves
		leave()
	}()
	if err := s.opts.Feed(ctx, &Writer{bufio.NewWriter(conn), s.opts.Framing}); err != nil {
		s.opts.Log.Debug("A reader left the pub socket", "err", err)
	}
}

// Writer buffers events for one reader.
type Writer struct {
	out     *bufio.Writer
	framing Framing
}

// Write adds an event whose data is a msgpack map.
func (w *Writer) Write(tag string, data []byte) error {
	_, _ = w.out.Write(appendHead(w.out.AvailableBuffer(), w.framing, tag, len(data))) // the next write reports a failure
	_, err := w.out.Write(data)
	return err
}

// Flush sends what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }
