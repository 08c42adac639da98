package run

import (
	"context"
	"sync"
	"syscall"
)

// Children is the running commands of one job. The zero value is ready.
type Children struct {
	mu     sync.Mutex
	groups map[int]struct{}
	gone   func()
}

type childrenKey struct{}

// Track returns a context whose commands, while they Run, belong to c.
func (c *Children) Track(ctx context.Context) context.Context {
	return context.WithValue(ctx, childrenKey{}, c)
}

// Signal signals each command's process group. gone, if set, is called when
// none is left, before the last one's Run returns.
func (c *Children) Signal(signal syscall.Signal, gone func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for group := range c.groups {
		_ = syscall.Kill(-group, signal) // it may have just ended
	}
	if gone != nil {
		c.gone = gone
	}
	c.settle()
}

// Leads reports whether one of the commands leads a session. Each starts one of its own.
func (c *Children) Leads(session int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.groups[session]
	return ok
}

func (c *Children) settle() {
	if len(c.groups) == 0 && c.gone != nil {
		c.gone()
	}
}

// adopt adds a process group to the context's Children, if it has any, until release.
func adopt(ctx context.Context, group int) (release func()) {
	c, ok := ctx.Value(childrenKey{}).(*Children)
	if !ok {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups == nil {
		c.groups = map[int]struct{}{}
	}
	c.groups[group] = struct{}{}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.groups, group)
		c.settle()
	}
}
