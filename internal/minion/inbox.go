package minion

import (
	"context"
	"sync"

	"brine/internal/transport"
	"brine/internal/value"
)

// arrival is a job as a master sent it.
type arrival struct {
	from    *master
	session transport.Session
	load    *value.Dict
}

// inbox holds the jobs that have come and are not yet in a spool, each once.
type inbox struct {
	// filled and emptied tell of a change to whoever waits for one.
	filled, emptied chan struct{}

	mu    sync.Mutex
	queue []*arrival
	byJID map[string]*arrival
}

func newInbox() *inbox {
	return &inbox{filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

// put reports false if limit jobs wait already. Of two copies the newer takes the place of the older.
// A job that is no longer news, as known says, is left out.
func (in *inbox) put(a arrival, limit int, known func() bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	jid := value.Str(a.load.Get("jid"))
	switch {
	case known():
	case in.byJID[jid] != nil:
		*in.byJID[jid] = a
	case len(in.queue) >= limit:
		return false
	default:
		if in.byJID == nil {
			in.byJID = map[string]*arrival{}
		}
		in.queue, in.byJID[jid] = append(in.queue, &a), &a
		nudge(in.filled)
	}
	return true
}

// take waits for jobs and hands each to admit. No copy can be put meanwhile, so that known sees what admit has done.
func (in *inbox) take(ctx context.Context, admit func(arrival)) bool {
	if !await(ctx, in.filled) {
		return false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, a := range in.queue {
		admit(*a)
	}
	in.queue, in.byJID = nil, nil
	nudge(in.emptied)
	return true
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
