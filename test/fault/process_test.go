package fault

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
)

func TestSecondDaemonOnADirectory(t *testing.T) {
	r := newRig(t).start(master, web)
	r.fails("another salt-master is already running", "salt-master")
	r.fails("another salt-minion is already running", "salt-minion")
	for name, pidFile := range map[string]string{master: "master/root/var/run/salt-master.pid", web: "web/root/var/run/salt-minion.pid"} {
		r.holds(pidFile, `\A`+strconv.Itoa(r.lab.PID(name))+`\s*\z`)
	}
	r.checkNotes()
}

const slowState = `
first:
  cmd.run: [name: 'echo first >>@WORK@/trail; until test -e @WORK@/release; do sleep 0.05; done']
second:
  cmd.run: [name: 'echo second >>@WORK@/trail']
`

func TestMinionIsStoppedInMidState(t *testing.T) {
	r := newRig(t, "srv/salt/slow.sls", slowState, "web/minion.d/stop.conf", "stop_timeout: 0.2").start(master, web)
	defer r.write("release", "")
	r.succeeds("", "salt", "--async", web, "state.apply", "slow")
	r.holds("trail", "first")
	r.must(r.lab.Stop(web, syscall.SIGTERM))
	r.start(web)
	r.holds("events.log", `/ret/web\t[^\n]*interrupted: the minion was stopped`)
	r.holds("trail", `\Afirst\n\z`)

	// Its command is still running, and holds no lock.
	r.succeeds("Succeeded: 1", "salt", web, "state.single", "test.nop", "name=next")
}

func TestAStateThatEndsInTimeIsNotInterrupted(t *testing.T) {
	r := newRig(t, "srv/salt/slow.sls", slowState, "web/minion.d/stop.conf", "stop_timeout: 60").start(master, web)
	r.must(r.lab.Spawn("salt", r.lab.Command(master, "salt", web, "state.apply", "slow")))
	r.holds("trail", "first")
	r.signal(web, syscall.SIGTERM)
	r.write("release", "")
	r.holds("salt.log", "Succeeded: 2")
}

func TestMasterIsStoppedInMidState(t *testing.T) {
	r := newRig(t, "srv/salt/slow.sls", slowState).start(master, web)
	r.must(r.lab.Spawn("salt", r.lab.Command(master, "salt", web, "state.apply", "slow")))
	r.holds("trail", "first")
	r.must(r.lab.Stop(master, syscall.SIGTERM))
	r.holds("salt.log", `\d{20}`)
	jid := regexp.MustCompile(`\d{20}`).FindString(r.read("salt.log"))
	r.write("release", "")
	r.holds("trail", "second")
	r.start(master).eventually("Succeeded: 2", "salt-run", "jobs.lookup_jid", jid)
}

// The job replaces the program as a package manager does, and asks for a restart.
func TestMinionUpgradesItself(t *testing.T) {
	r := newRig(t)
	installed, next := r.lab.Path("bin/salt-minion"), r.lab.Path("bin/next")
	program, err := os.ReadFile(filepath.Join(r.lab.Bin, "salt-minion"))
	r.must(err)
	r.must(os.Mkdir(r.lab.Path("bin"), 0o755))
	syscall.ForkLock.RLock() // a child forked meanwhile would keep the file open for writing
	err = os.WriteFile(installed, program, 0o755)
	syscall.ForkLock.RUnlock()
	r.must(err)
	r.must(os.Symlink("salt-minion", r.lab.Path("bin/salt-call")))
	r.must(os.Symlink(filepath.Join(r.lab.Bin, "salt-minion"), next))
	r.lab.Bins[web] = r.lab.Path("bin")
	r.write("srv/salt/upgrade.sls", "install:\n  cmd.run: [name: mv "+next+" "+installed+"]\nrestart:\n  module.run: [minion.restart: []]\n"+
		"outlast stop_timeout:\n  cmd.run: [name: sleep 0.5]")
	r.write(web+"/minion.d/stop.conf", "stop_timeout: 0.1")

	r.start(master, web).succeeds("Succeeded: 3", "salt", web, "state.apply", "upgrade")
	r.holds("events.log", "^salt/minion/web/start\t.*^salt/minion/web/start\t")
	if running, err := os.Readlink("/proc/" + strconv.Itoa(r.lab.PID(web)) + "/exe"); err != nil || filepath.Dir(running) == r.lab.Path("bin") {
		t.Fatal("the old program still runs:", running, err)
	}
	r.checkNotes()
}
