package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/value"
)

// keepAlive keeps proxies from closing a quiet stream, and finds clients that have gone.
const keepAlive = 30 * time.Second

func appendEvent(out []byte, event client.Event) []byte {
	out = codec.AppendJSON(append(out, "data: "...), value.DictOf("tag", event.Tag, "data", event.Data), codec.JSONOptions{})
	return append(out, "\n\n"...)
}

func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request) error {
	if r.URL.RawQuery != "" {
		return problem(http.StatusBadRequest, "The /events endpoint takes no query parameters. Send the token in X-Auth-Token, or the session cookie.")
	}
	master, session, err := s.signedIn(r, s.tokenOf(r))
	if err != nil || r.Method == http.MethodHead {
		return err
	}
	var request client.FollowRequest
	if last := r.Header.Get("Last-Event-ID"); last != "" {
		if request.After, err = strconv.ParseInt(last, 10, 64); err != nil {
			return problem(http.StatusBadRequest, "Last-Event-ID must be the id of an event.")
		}
	}
	ctx, cancel := context.WithDeadline(r.Context(), session.ExpiresAt())
	stream := &eventStream{w: w}
	var pinger sync.WaitGroup
	pinger.Go(func() { every(ctx, keepAlive, stream.ping) })
	err = master.Follow(ctx, request, client.EventObserver{Began: stream.begin, Event: stream.send, Idle: stream.flush})
	cancel()
	pinger.Wait()
	if stream.begun {
		return nil
	}
	return err
}

func every(ctx context.Context, interval time.Duration, act func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if act() != nil {
				return
			}
		}
	}
}

// eventStream writes server-sent events.
type eventStream struct {
	w       http.ResponseWriter
	pending []byte

	mu    sync.Mutex
	begun bool
}

func (e *eventStream) begin() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.begun {
		e.begun = true
		e.w.Header().Set("Content-Type", "text/event-stream;charset=utf-8")
		e.w.Header().Set("Cache-Control", "no-cache")
		e.w.Header().Set("X-Accel-Buffering", "no")
		return e.emit([]byte("retry: 400\n"))
	}
	return nil
}

func (e *eventStream) send(event client.Event) error {
	oneLine := strings.Map(func(c rune) rune {
		if c == '\n' || c == '\r' {
			return ' '
		}
		return c
	}, event.Tag)
	e.pending = strconv.AppendInt(append(e.pending, "id: "...), event.Seq, 10)
	e.pending = appendEvent(append(append(append(e.pending, "\ntag: "...), oneLine...), '\n'), event)
	if len(e.pending) > smallBody {
		return e.flush()
	}
	return nil
}

func (e *eventStream) flush() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := e.pending
	if e.pending = text[:0]; cap(text) > 4*smallBody {
		e.pending = nil
	}
	return e.emit(text)
}

func (e *eventStream) ping() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.emit([]byte(":\n"))
}

func (e *eventStream) emit(text []byte) error {
	if !e.begun || len(text) == 0 {
		return nil
	}
	if err := write(e.w, text); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

// socketEvents sends the events over a WebSocket, from the client's first message on.
func (s *Server) socketEvents(w http.ResponseWriter, r *http.Request) error {
	token := r.PathValue(tailValue)
	for _, other := range []string{r.URL.Query().Get("token"), s.tokenOf(r)} {
		if token == "" {
			token = other
		}
	}
	master, session, err := s.signedIn(r, token)
	if err != nil {
		return err
	}
	if r.URL.Query().Has("format_events") {
		return problem(http.StatusBadRequest, "format_events is not supported.")
	}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // tokenOf has judged the origin
	if err != nil {
		return nil // Accept has replied
	}
	defer s.stats.connections.Add(-1)
	ctx, cancel := context.WithDeadline(r.Context(), session.ExpiresAt())
	defer cancel()
	if _, _, err = conn.Read(ctx); err == nil {
		go func() {
			defer cancel()
			for err := error(nil); err == nil; {
				_, _, err = conn.Read(ctx)
			}
		}()
		err = master.Follow(ctx, client.FollowRequest{}, client.EventObserver{Event: func(event client.Event) error {
			writing, done := context.WithTimeout(ctx, stallTimeout)
			defer done()
			return conn.Write(writing, websocket.MessageText, appendEvent(nil, event))
		}})
	}
	s.log.Debug("A WebSocket ended", "err", err)
	_ = conn.Close(websocket.StatusGoingAway, "")
	return nil
}
