package reactor

import (
	"context"
	"sync"
	"time"

	"brine/internal/journal"
)

const cursorName = "reactor"

// progress keeps the cursor just before the oldest event whose reaction is not
// yet queued for commit. Events after it that were finished are known by their history.
type progress struct {
	store *journal.Journal
	// start is the last event from before this master.
	start int64

	mu     sync.Mutex
	taken  int64
	open   map[*ticket]struct{}
	saving *time.Timer
}

// ticket keeps the cursor before an event.
type ticket struct{ seq int64 }

// resume returns the stored cursor. A first reactor starts with this master's events.
func (p *progress) resume(ctx context.Context) (int64, error) {
	cursor, found, err := p.store.Cursor(cursorName)
	if err == nil && !found {
		var g journal.Group
		cursor = p.start
		g.SetCursor(cursorName, cursor)
		err = p.store.Commit(ctx, &g)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken, p.open = cursor, map[*ticket]struct{}{}
	return cursor, err
}

func (p *progress) skip(seq int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken = seq
	p.saveSoon()
}

func (p *progress) begin(seq int64) *ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &ticket{seq}
	p.taken, p.open[t] = seq, struct{}{}
	return t
}

// move passes a ticket on to a later event that has been taken.
func (p *progress) move(t *ticket, seq int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.seq = seq
	p.saveSoon()
}

func (p *progress) finish(t *ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, t)
	p.saveSoon()
}

func (p *progress) saveSoon() {
	if p.saving == nil {
		p.saving = time.AfterFunc(200*time.Millisecond, p.save)
	}
}

func (p *progress) cursor() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cursorLocked()
}

func (p *progress) cursorLocked() int64 {
	cursor := p.taken
	for t := range p.open {
		cursor = min(cursor, t.seq-1)
	}
	return cursor
}

// save relies on the journal's order: the cursor is committed after the reactions that it covers.
func (p *progress) save() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.saving != nil {
		p.saving.Stop()
		p.saving = nil
	}
	var g journal.Group
	g.SetCursor(cursorName, p.cursorLocked())
	p.store.Defer(&g)
}
