// Package fault puts a running fleet through what a rough world does to it.
// Each test ends in recovery or a clear error, with nothing acknowledged lost.
package fault

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"brine/test/harness"
)

const (
	master    = harness.Master
	web       = "web"
	masterDir = "master/root/var/cache/salt/master"
	storeFile = masterDir + "/brine/store.db"
	minionDir = "web/root/var/cache/salt/minion"
	spoolFile = minionDir + "/spool/master"
)

// rig is a lab whose reactor answers each note event with a job that adds the note's number to a file.
type rig struct {
	*testing.T
	lab *harness.Lab
	// notes are the numbers that were acknowledged.
	notes []int
	next  int
}

// newRig starts nothing. files are pairs of path and text, in which @WORK@ is the lab's directory.
func newRig(t *testing.T, files ...string) *rig {
	t.Parallel()
	lab, err := harness.NewLab(t.TempDir(), harness.Bin(t))
	r := &rig{T: t, lab: lab}
	r.must(err)
	t.Cleanup(r.close)
	r.write("master/master.d/notes.conf", "reactor: [note: [salt://note.sls]]")
	r.write("srv/salt/note.sls", "note:\n  local.cmd.run: [tgt: web, arg: ['echo {{ data.data.n | quote }} >>@WORK@/notes']]")
	for pair := range slices.Chunk(files, 2) {
		r.write(pair[0], pair[1])
	}
	return r
}

func (r *rig) close() {
	if err := r.lab.Close(); err != nil {
		r.Error(err)
	}
	for _, name := range []string{master, web, "events"} {
		if log := r.read(name + ".log"); r.Failed() {
			r.Logf("== %s\n%s", name, log[max(0, len(log)-2000):])
		}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(path, text string) {
	r.Helper()
	r.must(r.lab.Write(path, strings.ReplaceAll(text, "@WORK@", r.lab.Dir)))
}

// read takes a missing file for an empty one.
func (r *rig) read(path string) string {
	text, _ := os.ReadFile(r.lab.Path(path))
	return string(text)
}

// start starts daemons in order, and waits for each.
func (r *rig) start(names ...string) *rig {
	r.Helper()
	for _, name := range names {
		if name == master {
			r.must(r.lab.StartMaster())
		} else {
			r.must(r.lab.Join(name))
		}
	}
	return r
}

// launchAlone starts the minion, and waits for it and for no master.
func (r *rig) launchAlone() {
	r.Helper()
	r.must(r.lab.Launch(web))
	r.eventually("True", "salt-call", "--local", "event.fire", "{}", "probe")
}

func (r *rig) kill(names ...string) {
	r.Helper()
	for _, name := range names {
		r.must(r.lab.Stop(name, syscall.SIGKILL))
	}
}

func (r *rig) signal(name string, signal syscall.Signal) {
	r.Helper()
	if r.lab.PID(name) == 0 {
		r.Fatal(name, "is not running")
	}
	r.must(syscall.Kill(r.lab.PID(name), signal))
}

// try runs a command with the configuration that it belongs to.
func (r *rig) try(program string, args ...string) (string, error) {
	name := master
	if program == "salt-call" || program == "salt-minion" {
		name = web
	}
	output, err := r.lab.Command(name, program, args...).CombinedOutput()
	return string(output), err
}

func matches(expression, text string) bool {
	return regexp.MustCompile("(?ms)" + expression).MatchString(text)
}

func (r *rig) succeeds(want, program string, args ...string) string {
	r.Helper()
	output, err := r.try(program, args...)
	if err != nil || !matches(want, output) {
		r.Fatalf("%s %.200q: want success and %q, got %v:\n%.2000s", program, args, want, err, output)
	}
	return output
}

func (r *rig) fails(want, program string, args ...string) {
	r.Helper()
	if output, err := r.try(program, args...); err == nil || !matches(want, output) {
		r.Fatalf("%s %.200q: want failure and %q, got %v:\n%.2000s", program, args, want, err, output)
	}
}

func (r *rig) eventually(want, program string, args ...string) {
	r.Helper()
	var output string
	if err := harness.Until(want, func() bool {
		output, _ = r.try(program, args...)
		return matches(want, output)
	}); err != nil {
		r.Fatalf("%s %q: %v:\n%.2000s", program, args, err, output)
	}
}

// holds waits until a file matches.
func (r *rig) holds(path, want string) {
	r.Helper()
	r.must(harness.Until(want+" in "+path, func() bool { return matches(want, r.read(path)) }))
}

// note sends the next note, and requires a text in what salt-call prints.
func (r *rig) note(want string) {
	r.Helper()
	r.next++
	r.succeeds(want, "salt-call", "event.send", "note", fmt.Sprint("n=", r.next))
	r.notes = append(r.notes, r.next)
}

// checkNotes requires that each acknowledged note was heard once and in order, and that its job ran once.
// A last note, which must take the same way, shows that no repeat is still to come.
func (r *rig) checkNotes() {
	r.Helper()
	r.note("True")
	for _, n := range r.notes {
		r.holds("notes", fmt.Sprintf("^%d$", n))
	}
	r.must(r.lab.Settle())
	heard, done := numbers(`(?m)^note\t.*"n": (\d+)`, r.read("events.log")), numbers(`(\d+)`, r.read("notes"))
	if slices.Sort(done); !slices.Equal(heard, r.notes) || !slices.Equal(done, r.notes) {
		r.Fatalf("acknowledged %v, heard %v, done %v", r.notes, heard, done)
	}
}

func numbers(expression, text string) (found []int) {
	for _, match := range regexp.MustCompile(expression).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		found = append(found, n)
	}
	return found
}
