package clock

import (
	"context"
	"time"
)

// Sleep waits for d, or fails with the reason why ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
