package fault

import (
	"fmt"
	"log/slog"
	"os"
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

// The flood is three times what the store may hold.
func TestAFloodLeavesWhatOthersStored(t *testing.T) {
	r := newRig(t, "master/master.d/size.conf", "store_size: 3145728").start(master, web, "db")
	r.succeeds("True", "salt", "db", "event.send", "early")
	r.flood("bulk", 300, strings.Repeat("x", 32<<10))
	r.eventually(`\Abulk\t.*"n": [1-9]\d\d+\b`, "salt-run", "state.event", "bulk", "since=1h", "count=1")
	r.succeeds(`\Aearly\t`, "salt-run", "state.event", "*early", "since=1h", "count=1")
	r.succeeds(`event\.send.*Result:\s+-+\s+db:`, "salt-run", "jobs.last_run", "target=db")
}

// The flood is more than the reactor keeps in memory, and its reactions cannot be rendered while the gate is there.
func TestABacklogOfReactionsDelaysNoOtherSender(t *testing.T) {
	const count = 600
	r := newRig(t, "master/master.d/bulk.conf", "reactor: [bulk: [salt://bulk.sls]]", "srv/salt/bulk.sls",
		"{% if salt['file.file_exists']('@WORK@/gate') %}{% do salt['cmd.shell']('while test -e @WORK@/gate; do sleep 0.1; done') %}{% endif %}\n"+
			"echo: {local.test.echo: [tgt: db, arg: [{{ data.data.n }}]]}").start(master, web, "db")
	r.write("gate", "")
	r.flood("bulk", count, strings.Repeat("x", 32<<10))
	r.succeeds("True", "salt", "db", "event.send", "note", "n=7")
	r.holds("notes", "^7$")
	r.must(os.Remove(r.lab.Path("gate")))
	r.must(harness.Until("every reaction", func() bool { return strings.Count(r.read("events.log"), "/ret/db\t") == 1+count }))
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
