package journal

import (
	"slices"
	"time"
)

// steadyClock is retention's time, which a jump ahead does not advance at once: that would empty the store.
type steadyClock struct {
	last  time.Time
	jumps []jump
}

type jump struct {
	noticed time.Time
	size    time.Duration
}

// now leaves out each jump until what was stored before it has truly been kept that long.
func (c *steadyClock) now(keep time.Duration) time.Time {
	now := time.Now()
	if size := now.Round(0).Sub(c.last) - now.Sub(c.last); size > clockSlack {
		c.jumps = append(c.jumps, jump{now, size})
	}
	c.last = now
	c.jumps = slices.DeleteFunc(c.jumps, func(j jump) bool { return now.Sub(j.noticed) > keep })
	for _, j := range c.jumps {
		now = now.Add(-j.size)
	}
	return now
}
