package master

import (
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"brine/internal/client"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/value"
)

// BenchmarkEventsToAListener has 50 Python minions send at once, each waiting for its acknowledgement.
func BenchmarkEventsToAListener(b *testing.B) {
	s := newSite(b, "")
	heard, left, request := make(chan error), b.N, client.FollowRequest{Since: time.Now(), Match: "app/*"}
	go func() {
		heard <- s.client.Follow(b.Context(), request, client.EventObserver{Event: func(client.Event) error {
			if left--; left == 0 {
				return io.EOF
			}
			return nil
		}})
	}()
	var minions atomic.Int64
	b.SetParallelism(max(1, 50/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		id := fmt.Sprint("web", minions.Add(1))
		for n := 0; pb.Next(); n++ {
			load := proto.EventLoad(id, "app/deployed", value.DictOf("n", n, "version", "v2"))
			if _, err := (minionSide{s.Master}).Request(b.Context(), transport.Request{ID: id, Cmd: proto.CmdEvent, Load: load}); err != nil {
				b.Error(err)
			}
		}
	})
	s.equal(<-heard, io.EOF)
}
