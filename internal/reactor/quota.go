package reactor

import "sync"

// quota is a limit that senders share. None may hold more than is still free,
// so that one takes at most half, and a few leave some for all others.
type quota struct {
	limit int

	mu    sync.Mutex
	total int
	held  map[string]int
}

func newQuota(limit int) *quota { return &quota{limit: limit, held: map[string]int{}} }

func (q *quota) allows(sender string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held[sender] < q.limit-q.total
}

func (q *quota) take(sender string) { q.add(sender, 1) }

func (q *quota) give(sender string) { q.add(sender, -1) }

func (q *quota) add(sender string, n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total += n
	if q.held[sender] += n; q.held[sender] == 0 {
		delete(q.held, sender)
	}
}

func (q *quota) of(sender string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held[sender]
}

func (q *quota) used() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total
}
