package fault

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// overwrite replaces bytes of a file, and returns what it then holds.
func (r *rig) overwrite(path string, offset int, with string) string {
	r.Helper()
	text := r.read(path)
	text = text[:offset] + with + text[min(len(text), offset+len(with)):]
	r.must(os.WriteFile(r.lab.Path(path), []byte(text), 0o600))
	return text
}

// refuses requires that a daemon will not start on a file, and leaves it as it is.
func (r *rig) refuses(program, path, why string) {
	r.Helper()
	before := r.read(path)
	if r.fails(filepath.Base(path)+".*"+why, program); r.read(path) != before {
		r.Fatal(program, "changed", path)
	}
}

func (r *rig) removeStore() {
	files, _ := filepath.Glob(r.lab.Path(storeFile) + "*")
	for _, file := range files {
		r.must(os.Remove(file))
	}
}

func TestUnusableStore(t *testing.T) {
	r := newRig(t).start(master, web)
	r.checkNotes()
	r.must(r.lab.Stop(master, syscall.SIGTERM))
	r.note("spool")
	sound := r.read(storeFile)
	const userVersion, pageSize = 60, 4096
	r.overwrite(storeFile, userVersion, "\x00\x00\x01\x00")
	r.refuses("salt-master", storeFile, "version 256")
	r.fails("version 256", "salt-run", "jobs.list_jobs")
	r.write(storeFile, sound)
	r.overwrite(storeFile, pageSize, strings.Repeat("?", len(sound)-pageSize))
	r.refuses("salt-master", storeFile, "damaged")
	r.overwrite(storeFile, 0, "not a store at all")
	r.refuses("salt-master", storeFile, "damaged")

	// The master begins empty, and neither the minion nor the listener minds.
	r.removeStore()
	r.start(master).checkNotes()
}

func TestBackUpAndRestore(t *testing.T) {
	r := newRig(t).start(master, web)
	r.checkNotes()
	r.eventually("succeeded", "salt-run", "reactor.history")
	busy := r.lab.Command(master, "salt", web, "cmd.run", "until test -e "+r.lab.Path("copied")+"; do salt-call -c "+r.lab.Path(web)+" event.send busy; done")
	r.must(r.lab.Spawn("busy", busy))
	r.holds("events.log", "^busy\t")
	r.succeeds("", "salt-run", "store.backup", r.lab.Path("copy.db"))
	r.fails("exists", "salt-run", "store.backup", r.lab.Path("copy.db"))
	r.write("copied", "")
	r.holds("busy.log", "True")

	r.kill(master)
	r.note("spool")
	r.removeStore()
	r.must(os.Rename(r.lab.Path("copy.db"), r.lab.Path(storeFile)))
	r.start(master).checkNotes()
	r.succeeds(`\Anote\t[^\n]*"n": 1\b`, "salt-run", "state.event", "note", "since=1h", "count=1")
}

// The damage takes one event. The others arrive, and the loss is announced.
func TestDamagedSpool(t *testing.T) {
	r := newRig(t).start(master, web)
	r.kill(master)
	r.note("spool")
	r.succeeds("spool", "salt-call", "event.send", "doomed", "text="+strings.Repeat("x", 1000))
	r.note("spool")
	r.kill(web)
	damaged := r.overwrite(spoolFile, strings.Index(r.read(spoolFile), "xxxx"), strings.Repeat("\x00", 512))
	r.start(master, web).checkNotes()
	r.holds("web.log", "spool is damaged")
	r.holds("events.log", "^salt/minion/web/dropped\t")
	if r.read(spoolFile+".damaged") != damaged {
		t.Fatal("the damaged file was not kept")
	}
}

func TestCachesAreClearedUnderRunningDaemons(t *testing.T) {
	r := newRig(t).start(master, web)
	r.checkNotes()
	r.must(os.RemoveAll(r.lab.Path(masterDir)))
	r.must(os.RemoveAll(r.lab.Path(minionDir)))
	r.note("spool")
	r.fails("removed or replaced", "salt", web, "test.ping")
	r.kill(master, web)
	r.start(master, web).checkNotes()
}

func TestDamageInOldRecords(t *testing.T) {
	r := newRig(t).start(master, web)
	r.flood("bulk", 20, strings.Repeat("x", 1000))
	r.flood("bulk", 1, strings.Repeat("y", 1000))
	r.flood("bulk", 20, strings.Repeat("x", 1000))
	r.checkNotes()
	r.must(r.lab.Stop(master, syscall.SIGTERM))
	const pageSize = 4096
	r.overwrite(storeFile, strings.Index(r.read(storeFile), "yyyyyyyy")/pageSize*pageSize, strings.Repeat("?", pageSize))
	r.start(master).checkNotes()
	r.fails("store is damaged", "salt-run", "state.event", "bulk", "since=1h", "count=41")
}

func TestNewerSpool(t *testing.T) {
	r := newRig(t).start(master, web)
	r.kill(master)
	r.note("spool")
	r.kill(web)
	sound := r.read(spoolFile)
	r.overwrite(spoolFile, len("brine spool "), "9")
	r.refuses("salt-minion", spoolFile, "newer version")
	r.must(os.WriteFile(r.lab.Path(spoolFile), []byte(sound), 0o600))
	r.start(master, web).checkNotes()
}

func TestDamagedKeys(t *testing.T) {
	const masterKeys, minionKeys = "master/root/etc/salt/pki/master/", "web/root/etc/salt/pki/minion/"
	r := newRig(t).start(master, web)
	r.kill(master)
	r.note("spool")
	r.kill(web)
	halve := func(path string) (mend func()) {
		sound := r.read(path)
		r.must(os.Chmod(r.lab.Path(path), 0o600))
		r.write(path, sound[:len(sound)/2])
		return func() { r.write(path, sound) }
	}

	mend := halve(masterKeys + "master.pem")
	r.refuses("salt-master", masterKeys+"master.pem", "damaged")
	mend()
	mend = halve(minionKeys + "minion.pem")
	r.refuses("salt-minion", minionKeys+"minion.pem", "damaged")
	mend()

	// With a damaged public key on either side the minion is kept out, and goes on trying.
	mendAccepted, mendPinned := halve(masterKeys+"minions/web"), halve(minionKeys+"minion_master.pub")
	r.start(master).launchAlone()
	r.holds("master.log", "minions/web is damaged")
	mendAccepted()
	r.holds("web.log", "minion_master.pub is damaged")
	mendPinned()
	r.checkNotes()
}
