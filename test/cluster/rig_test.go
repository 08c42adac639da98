package cluster

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
	"brine/test/harness"
	"brine/test/swarm"
)

type rig struct {
	*Lab
	t     *testing.T
	began time.Time
}

// rules has each lab/work event echoed by its sender, and one lab/once event of the whole fleet's acted on.
const rules = `
reactor:
  - lab/work: [salt://work.sls]
  - lab/once: [salt://once.sls]
  - lab/run: [salt://run.sls]
reactor_policies:
  salt://once.sls: {key: all, throttle: 3600}
`

func newRig(t *testing.T) *rig {
	// Sockets need a shorter path than t.TempDir gives.
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		t.Fatal(err)
	}
	lab, err := NewLab(dir, harness.Bin(t), true)
	r := &rig{lab, t, time.Now()}
	r.must(err)
	t.Cleanup(func() {
		if err := lab.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			r.showLogs()
		}
		r.must(os.RemoveAll(dir))
	})
	r.must(r.ConfigureMasters(rules))
	for name, text := range map[string]string{
		"work": "echo:\n  local.test.echo:\n    - tgt: {{ data.id }}\n    - arg: [{{ data.data.n }}]\n",
		"once": "echo:\n  local.test.arg:\n    - tgt: {{ data.id }}\n",
		"run":  "tell:\n  runner.event.send:\n    - tag: lab/ran/{{ data.id }}/{{ data.data.n }}\n",
	} {
		r.must(r.Write("srv/salt/"+name+".sls", text))
	}
	return r
}

func (r *rig) showLogs() {
	logs, _ := filepath.Glob(r.Path("*.log"))
	logs = slices.DeleteFunc(logs, func(path string) bool { return strings.HasPrefix(filepath.Base(path), "n") })
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		lines := strings.Split(string(text), "\n")
		r.t.Logf("%s:\n%s", filepath.Base(path), strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) step(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%5.1fs %s", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	r.must(harness.Until(what, done))
}

// ask runs a command that must succeed.
func (r *rig) ask(i int, program string, args ...string) any {
	r.t.Helper()
	answer, err := r.Ask(i, program, args...)
	r.must(err)
	return answer
}

// eventually repeats a command until what it prints, as Python would show it, holds want.
func (r *rig) eventually(want string, i int, program string, args ...string) {
	r.t.Helper()
	var last string
	if harness.Until("", func() bool {
		answer, err := r.Ask(i, program, args...)
		last = fmt.Sprint(value.Repr(answer), err)
		return strings.Contains(last, want)
	}) != nil {
		r.t.Fatalf("%s %v on %s: want %s, got %s", program, args, Master(i), want, last)
	}
}

func (r *rig) awaitLog(name, want string) {
	r.t.Helper()
	r.until(name+" to log "+want, func() bool {
		text, _ := os.ReadFile(r.Path(name + ".log"))
		return bytes.Contains(text, []byte(want))
	})
}

// fleet is simulated minions that count the jobs that they run.
type fleet struct {
	*swarm.Swarm
	mu  sync.Mutex
	ran map[string]int
}

func (r *rig) newFleet(count int, masters ...string) *fleet {
	f := &fleet{ran: map[string]int{}}
	var err error
	f.Swarm, err = swarm.New(swarm.Options{Masters: masters, Dir: r.Path("swarm"), Count: count, Answer: func(m *swarm.Minion, job proto.Job) any {
		f.mu.Lock()
		defer f.mu.Unlock()
		if job.Fun == "test.echo" {
			f.ran[m.ID+"/"+value.Str(job.Arg.At(0))]++
		} else {
			f.ran[value.Str(job.Fun)]++
		}
		return true
	}})
	r.must(err)
	r.t.Cleanup(f.Close)
	f.Start()
	r.until("the minions to sign in", func() bool { return f.Ready() == count })
	return f
}

func (f *fleet) count(job string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ran[job]
}

// history stops the masters, checks that their stores hold the same events under the same numbers, and returns the longest.
func (r *rig) history() (longest []*journal.Event) {
	for i := range Size {
		r.ask(i, "salt-run", "test.arg") // once it has answered, it has all that came before
	}
	for i := range Size {
		for at, e := range r.stopAndRead(i) {
			if at == len(longest) {
				longest = append(longest, e)
			}
			if other := longest[at]; e.Seq != int64(at+1) || e.Tag != other.Tag || e.Cause != other.Cause || !bytes.Equal(e.Packed, other.Packed) {
				r.t.Fatalf("event %d of %s is %d %s, and another master has %s", at+1, Master(i), e.Seq, e.Tag, other.Tag)
			}
		}
	}
	return longest
}

func (r *rig) stopAndRead(i int) (events []*journal.Event) {
	r.must(r.Stop(Master(i), syscall.SIGTERM))
	store, err := journal.Open(journal.Options{Path: r.StorePath(i), Log: slog.Default()})
	r.must(err)
	for e, err := range store.Events(0) {
		r.must(err)
		events = append(events, e)
	}
	r.must(store.Close())
	return events
}
