package fault

import (
	"fmt"
	"syscall"
	"testing"

	"brine/test/harness"
)

// The master still holds the old connection, half open, when the minion comes back on a new one.
func TestPartition(t *testing.T) {
	r := newRig(t)
	network := r.viaProxy()
	r.start(master, web).note("True")
	r.holds("notes", "1")
	network.partition(true)
	r.note("spool")
	r.write("srv/salt/missed.sls", "missed:\n  local.cmd.run: [tgt: web, arg: ['echo ran >>@WORK@/missed']]")
	r.succeeds("", "salt-run", "reactor.add", "cut/off", "salt://missed.sls")
	r.succeeds("", "salt-run", "event.send", "cut/off")
	r.holds("events.log", `/new\t[^\n]*echo ran`)
	r.holds("web.log", "Lost the master")
	network.partition(false)
	r.checkNotes()
	r.holds("missed", `\Aran\n\z`)
}

// The master stores the event and sends the job, and the minion hears of neither.
func TestAnswersAreLost(t *testing.T) {
	r := newRig(t)
	network := r.viaProxy()
	r.start(master, web)
	network.loseDown.Store(true)
	r.note("spool")
	r.holds("web.log", "Lost the master")
	network.loseDown.Store(false)
	r.checkNotes()
}

// The minion runs the job, and the master hears of neither its start nor its end, so it sends it again.
func TestReturnsAreLost(t *testing.T) {
	r := newRig(t)
	network := r.viaProxy()
	r.start(master, web)
	network.loseUp.Store(true)
	r.succeeds("", "salt-run", "event.send", "note", "{data: {n: 0}}")
	r.notes = []int{0}
	r.holds("web.log", "Lost the master")
	network.loseUp.Store(false)
	r.checkNotes()
}

func TestFrozenMaster(t *testing.T) {
	r := newRig(t, "web/minion.d/quick.conf", "master_alive_interval: 0.5").start(master, web)
	r.signal(master, syscall.SIGSTOP)
	r.note("spool")
	r.holds("web.log", "Lost the master")
	r.note("spool")
	r.signal(master, syscall.SIGCONT)
	r.checkNotes()
}

func TestFrozenMinion(t *testing.T) {
	r := newRig(t, "master/master.d/quick.conf", "gather_job_timeout: 1").start(master, web, "other")
	r.signal(web, syscall.SIGSTOP)
	r.succeeds("", "salt-run", "event.send", "note", "{data: {n: 0}}")
	r.notes = []int{0}
	r.fails(`No response`, "salt", "-t", "1", web, "test.ping")
	r.succeeds("True", "salt", "other", "test.ping")
	r.signal(web, syscall.SIGCONT)
	r.checkNotes()
}

func TestMasterMovesToAnotherAddress(t *testing.T) {
	if !harness.InPrivateMounts(t) {
		return
	}
	r := newRig(t, "hosts", "127.0.0.1 localhost moving.test\n", "web/minion.d/name.conf", "master: moving.test")
	r.must(syscall.Mount(r.lab.Path("hosts"), "/etc/hosts", "", syscall.MS_BIND, ""))
	r.start(master, web).kill(master)
	r.note("spool")
	r.write("master/master.d/moved.conf", "interface: 127.0.0.2")
	r.write("hosts", "127.0.0.1 localhost\n127.0.0.2 moving.test\n")
	r.must(r.lab.Launch(master))
	r.checkNotes()
}

func TestSpoolFollowsTheMasterOption(t *testing.T) {
	r := newRig(t).start(master, web)
	r.kill(master)
	r.note("spool")
	r.kill(web)
	r.write("master/master.d/moved.conf", "interface: 127.0.0.2")
	r.write("web/minion.d/moved.conf", fmt.Sprintf("master: ['127.0.0.2:%d']", r.lab.ReturnPort))
	r.must(r.lab.Launch(master))
	r.start(web).checkNotes()
}
