package fault

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"brine/test/harness"
)

func TestMastersDiskIsFull(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	r := newRig(t)
	fill, free := harness.SmallDisk(t, r.lab.Path("master/root/var"))
	r.start(master, web).note("True")
	fill()
	r.note("spool")
	r.holds("master.log", "disk is full")
	r.fails("store.db.*disk is full", "salt", web, "test.ping")
	free()
	r.checkNotes()
}

func TestMasterDiesOnAFullDisk(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	r := newRig(t)
	fill, free := harness.SmallDisk(t, r.lab.Path(masterDir))
	r.start(master, web).note("True")
	fill()
	r.kill(master)
	r.note("spool")
	r.must(r.lab.Launch(master))
	r.holds("master.log", "disk is full")
	free()
	r.checkNotes()
}

func TestMinionsDiskIsFull(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	r := newRig(t)
	fill, free := harness.SmallDisk(t, r.lab.Path(minionDir))
	r.start(master, web).kill(master)
	r.note("spool")
	fill()
	r.fails("no space left", "salt-call", "event.send", "large", "text="+strings.Repeat("x", 20_000))

	// It starts on the full disk with what it had, and takes the job that makes room.
	r.kill(web)
	r.start(master, web).note("True")
	r.succeeds("True", "salt", web, "test.ping")
	free()
	r.checkNotes()
	r.kill(master)
	r.eventually("spool.*True", "salt-call", "event.send", "probe")
	r.note("spool")
	r.kill(web)
	r.start(master, web).checkNotes()
}

// starve leaves a daemon no descriptor beyond those that it has, until feed is called.
func (r *rig) starve(name string) (feed func()) {
	var usual unix.Rlimit
	r.must(unix.Prlimit(r.lab.PID(name), unix.RLIMIT_NOFILE, nil, &usual))
	r.must(unix.Prlimit(r.lab.PID(name), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	return func() { r.must(unix.Prlimit(r.lab.PID(name), unix.RLIMIT_NOFILE, &usual, nil)) }
}

func TestMasterRunsOutOfDescriptors(t *testing.T) {
	r := newRig(t).start(master, web)
	feed := r.starve(master)
	r.note("True")
	r.holds("master.log", "too many open files")
	r.must(r.lab.Launch("late"))
	r.holds("master.log", "Cannot take new connections")
	feed()
	r.checkNotes()
	r.eventually("True", "salt", "late", "test.ping")
}

func TestMinionRunsOutOfDescriptors(t *testing.T) {
	r := newRig(t).start(master, web)
	feed := r.starve(web)
	r.fails("too many open files", "salt", web, "cmd.run", "true")
	r.kill(master)
	r.start(master)
	r.holds("web.log", "Not signed in[^\n]*too many open files")
	feed()
	r.checkNotes()
}

func TestLogRotation(t *testing.T) {
	const verbose = "log_level_logfile: info"
	r := newRig(t, "master/master.d/log.conf", verbose, "web/minion.d/log.conf", verbose, "srv/salt/bad.sls", "{{").start(master, web)
	r.succeeds("", "salt-run", "reactor.add", "bad", "salt://bad.sls")
	rotations := []func(string) error{
		func(string) error { return nil },
		func(path string) error { return os.Rename(path, path+".1") },
		func(path string) error { return os.Truncate(path, 0) },
	}
	for _, rotate := range rotations {
		logs := []string{"master/root/var/log/salt/master", "web/root/var/log/salt/minion"}
		for _, log := range logs {
			r.must(rotate(r.lab.Path(log)))
		}
		r.succeeds("True", "salt-call", "event.send", "bad")
		r.succeeds("True", "salt", web, "test.ping")
		r.holds(logs[0], `\A\d{4}-.*A reaction failed`)
		r.holds(logs[1], `\A\d{4}-.*Running a job`)
	}
}
