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
	open   []*ticket
	saving *time.Timer
}

type ticket struct {
	seq  int64
	done bool
}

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
	p.taken = cursor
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
	p.taken = seq
	p.open = append(p.open, &ticket{seq: seq})
	return p.open[len(p.open)-1]
}

func (p *progress) finish(t *ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t.done = true
	for len(p.open) > 0 && p.open[0].done {
		p.open = p.open[1:]
	}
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
	if len(p.open) > 0 {
		return p.open[0].seq - 1
	}
	return p.taken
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
