package fault

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"

	"brine/internal/config"
	"brine/internal/minion"
	"brine/internal/value"
	"brine/test/harness"
)

// flood sends events through the running minion, over the socket that salt-call uses.
func (r *rig) flood(tag string, count int, text string) {
	const streams = 20
	cfg, err := config.LoadMinion(r.lab.Path(web), nil)
	r.must(err)
	caller := minion.NewCaller(r.Context(), cfg, slog.New(slog.DiscardHandler))
	var senders sync.WaitGroup
	for stream := range streams {
		senders.Go(func() {
			for n := stream; n < count && !r.Failed(); n += streams {
				if sent, err := caller.Call(r.Context(), "event.send", []any{tag, value.DictOf("n", n, "text", text)}, nil); sent != true {
					r.Error("event.send:", sent, err)
				}
			}
		})
	}
	senders.Wait()
}

// More is sent than the master keeps in memory for a listener.
func TestFrozenListener(t *testing.T) {
	const count = 300
	r := newRig(t).start(master, web)
	r.signal("events", syscall.SIGSTOP)
	r.flood("bulk", count, strings.Repeat("x", 32<<10))
	r.succeeds("True", "salt", web, "test.ping")
	r.signal("events", syscall.SIGCONT)
	r.must(harness.Until("the listener to catch up", func() bool { return strings.Contains(r.read("events.log"), "test.ping") }))
	if heard := strings.Count(r.read("events.log"), "\nbulk\t"); heard != count {
		t.Fatalf("the listener heard %d of %d", heard, count)
	}
}

func TestFullSpoolDropsBeaconsAndRefusesEvents(t *testing.T) {
	r := newRig(t, "web/minion.d/small.conf", "spool_size: 20000\nbeacons: {inotify: [files: {'@WORK@/watched': {mask: [create]}}]}", "watched/keep", "")
	r.start(master, web).kill(master)
	const files = 200
	for i := range files {
		r.write(fmt.Sprint("watched/", i), "")
	}
	r.holds(spoolFile, fmt.Sprint("watched/", files-1))
	r.succeeds("spool", "salt-call", "event.send", "large", "text="+strings.Repeat("x", 4000))
	r.note("spool")
	r.fails("spool is full", "salt-call", "event.send", "refused", "text="+strings.Repeat("x", 19000))

	r.start(master).checkNotes()
	log := r.read("events.log")
	dropped, heard := 0, strings.Count(log, "\nsalt/beacon/web/inotify/")
	for _, count := range numbers(`\nsalt/minion/web/dropped\t.*"dropped": (\d+)`, log) {
		dropped += count
	}
	if dropped == 0 || dropped+heard != files || strings.Contains(log, "\nrefused\t") {
		t.Fatalf("of %d beacon events %d were heard, and %v announced as dropped", files, heard, dropped)
	}
}

func TestAnEventThatWaitedTooLongExpires(t *testing.T) {
	r := newRig(t, "master/master.d/age.conf", "reactor_policies: {'*': {max_age: 500ms}}").start(master, web)
	r.kill(master)
	r.note("spool")
	r.succeeds("", "salt-call", "--local", "test.sleep", "0.5")
	r.kill(web)
	r.start(master, web).eventually("note .* expired", "salt-run", "reactor.history")
	if r.lab.Count("^note\t") != 1 || r.read("notes") != "" {
		t.Fatal("the event was not stored, or was acted on")
	}
}
