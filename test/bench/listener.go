package main

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"brine/internal/eventsock"
	"brine/internal/unixsock"
	"brine/internal/value"
)

// listener reads the master's event socket, as any outside program may, and follows it across restarts.
type listener struct {
	ctx       context.Context
	close     context.CancelFunc
	connected atomic.Bool
	// heard is when the last event came, in Unix nanoseconds.
	heard atomic.Int64

	mu       sync.Mutex
	expected map[*expectation]bool
}

// A filter is called by the listener's goroutine.
type filter func(tag string, data *value.Dict) bool

func tagIs(want string) filter { return func(tag string, _ *value.Dict) bool { return tag == want } }

func returnOf(fun string) filter {
	return func(tag string, data *value.Dict) bool {
		return strings.Contains(tag, "/ret/") && data.Text("fun") == fun && data.Get("success") == true
	}
}

// expectation waits for a number of events.
type expectation struct {
	from  *listener
	match filter
	left  atomic.Int64
	done  chan struct{}
	// last is the final event's data, and at the time when it came.
	last *value.Dict
	at   time.Time
}

func listen(ctx context.Context, path string) *listener {
	l := &listener{expected: map[*expectation]bool{}}
	l.ctx, l.close = context.WithCancel(ctx)
	go func() {
		for ; l.ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			l.read(path)
		}
	}()
	return l
}

func (l *listener) read(path string) {
	conn, err := unixsock.Dial(l.ctx, path)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	l.connected.Store(true)
	defer l.connected.Store(false)
	for events := eventsock.NewReader(conn); ; {
		tag, data, err := events.Next()
		if err != nil {
			return
		}
		l.offer(tag, data)
	}
}

func (l *listener) offer(tag string, data *value.Dict) {
	now := time.Now()
	l.heard.Store(now.UnixNano())
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := range l.expected {
		if e.match(tag, data) && e.left.Add(-1) == 0 {
			e.last, e.at = data, now
			delete(l.expected, e)
			close(e.done)
		}
	}
}

func (l *listener) expect(count int, match filter) *expectation {
	e := &expectation{from: l, match: match, done: make(chan struct{})}
	e.left.Store(int64(count))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected[e] = true
	return e
}

func (l *listener) quietFor() time.Duration { return time.Since(time.Unix(0, l.heard.Load())) }

func (e *expectation) met() bool { return e.left.Load() == 0 }

// wait returns when the last event came.
func (e *expectation) wait() time.Time {
	select {
	case <-e.done:
	case <-e.from.ctx.Done():
		check(e.from.ctx.Err())
	case <-time.After(patience):
		require(false, "%d events did not come", e.left.Load())
	}
	return e.at
}

// stamp is the last event's _stamp. Salt 3006 writes no zone.
func (e *expectation) stamp() time.Time {
	e.wait()
	return must(time.Parse("2006-01-02T15:04:05.999999", strings.TrimSuffix(e.last.Text("_stamp"), "+00:00")))
}
