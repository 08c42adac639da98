package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"brine/internal/cli"
	mastercli "brine/internal/cli/master"
	minioncli "brine/internal/cli/minion"
	"brine/test/fault/skew"
)

const year = 365 * 24 * time.Hour

// TestMain is a daemon with a clock of its own when it is called by a daemon's name, with -c DIR.
func TestMain(m *testing.M) {
	if name := filepath.Base(os.Args[0]); name != "salt-master" && name != "salt-minion" {
		os.Exit(m.Run())
	}
	if err := skew.Follow(filepath.Join(os.Args[2], "clock")); err != nil {
		panic(err)
	}
	cli.Main(cli.Program{Name: "salt-master", New: mastercli.New}, cli.Program{Name: "salt-minion", New: minioncli.New})
}

// ownClock returns what sets a daemon's clock ahead of the machine's.
func (r *rig) ownClock(name string) (set func(time.Duration)) {
	self, err := os.Executable()
	r.must(err)
	bin := r.lab.Path(name, "bin")
	r.must(os.MkdirAll(bin, 0o755))
	for _, program := range []string{"salt", "salt-run", "salt-call"} {
		r.must(os.Symlink(filepath.Join(r.lab.Bin, program), filepath.Join(bin, program)))
	}
	for _, program := range []string{"salt-master", "salt-minion"} {
		r.must(os.Symlink(self, filepath.Join(bin, program)))
	}
	r.lab.Bins[name] = bin
	set = func(ahead time.Duration) { r.must(skew.Set(r.lab.Path(name, "clock"), ahead)) }
	set(0)
	return set
}

func TestMinionsClockJumps(t *testing.T) {
	r := newRig(t)
	setClock := r.ownClock(web)
	setClock(-2 * year)
	r.start(master, web).holds("events.log", fmt.Sprintf(`started at [^"]* %d"`, time.Now().Add(-2*year).Year()))
	r.kill(master)
	for _, ahead := range []time.Duration{year, -year, 2 * year} {
		r.note("spool")
		setClock(ahead)
	}
	r.start(master).checkNotes()
}

// At each jump one reaction waits for its debounce, and one job for its minion.
func TestMastersClockJumps(t *testing.T) {
	r := newRig(t, "master/master.d/wait.conf", "reactor: [later: [salt://later.sls]]\nreactor_policies: {'*/later.sls': {debounce: 1s}}",
		"srv/salt/later.sls", "later:\n  runner.event.send: [tag: 'released/{{ data.n }}']")
	setClock := r.ownClock(master)
	r.start(master, web)
	for _, ahead := range []time.Duration{year, -year} {
		r.kill(web)
		r.next++
		r.notes = append(r.notes, r.next)
		r.succeeds("", "salt-run", "event.send", "note", fmt.Sprintf("{data: {n: %d}}", r.next))
		r.holds("events.log", fmt.Sprintf(`/new\t[^\n]*echo %d`, r.next))
		r.succeeds("", "salt-run", "event.send", "later", fmt.Sprintf("{n: %d}", r.next))
		setClock(ahead)
		r.holds("events.log", fmt.Sprintf(`^released/%d\t`, r.next))
		r.start(web).checkNotes()
		r.holds("events.log", fmt.Sprintf(`"_stamp": "%d`, time.Now().Add(ahead).UTC().Year()))
		r.succeeds("True", "salt", web, "test.ping")
	}
	r.kill(master)
	r.must(r.lab.Launch(master))
	r.checkNotes()
}

// Retention runs as often as jobs expire.
func TestAJumpAheadDoesNotEmptyTheStore(t *testing.T) {
	r := newRig(t, "master/master.d/keep.conf", "keep_jobs_seconds: 1\nkeep_events_seconds: 3600")
	setClock := r.ownClock(master)
	r.start(master).succeeds("", "salt-run", "event.send", "before")
	setClock(year)
	r.succeeds("", "salt-run", "test.sleep", "2")
	r.succeeds("", "salt-run", "event.send", "before/not")
	r.succeeds(`\Abefore\t`, "salt-run", "state.event", "before*", "since=1h", "count=1")
}
