//go:build soak

package soak

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"brine/test/harness"
)

// mixer makes the load. Every tag, key and file that it uses is new, so that whatever is kept by name grows.
type mixer struct {
	*testing.T
	lab    *harness.Lab
	ids    []string
	random *rand.Rand
	step   int
}

// TestMixedLoad runs the same fleet twice, briefly and at length, and compares the goroutines that each run leaves.
func TestMixedLoad(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/mixed.txtar")
	must(t, err)
	lab, ids := newLab(t, "", nil)
	for _, file := range archive.Files {
		for _, id := range ids {
			fill := strings.NewReplacer("@WORK@", lab.Dir, "@ID@", id)
			must(t, lab.Write(fill.Replace(file.Name), fill.Replace(string(file.Data))))
		}
	}
	m := &mixer{T: t, lab: lab, ids: ids, random: rand.New(rand.NewPCG(*seed, 0))}
	daemons := append([]string{harness.Master}, ids...)
	_, early := m.run(daemons, 0)
	gauges, late := m.run(daemons, *length)
	t.Logf("seed %d: %d steps in %v", *seed, m.step, *length)
	gauges.checkFlat(t, daemons...)
	for _, name := range daemons {
		const slack = 16 // the beacons and the schedule go on
		if t.Logf("%s: %d goroutines after one round, %d at the end", name, early[name], late[name]); late[name] > early[name]+slack {
			t.Errorf("%s leaks goroutines: see %s", name, lab.Path(name+".stacks"))
		}
	}
}

// run goes through every kind of step, in rounds, until the time is up.
func (m *mixer) run(daemons []string, length time.Duration) (gauges history, goroutines map[string]int) {
	must(m.T, m.lab.StartMaster())
	must(m.T, m.lab.Join(m.ids...))
	gauges, goroutines = history{}, map[string]int{}
	steps := []func(id string){m.sendEvent, m.sendEvent, m.applyStates, m.orchestrate, m.editPillar, m.editWatchedFile, m.editRules, m.changeKeys, m.inspect}
	for began := time.Now(); len(gauges) == 0 || time.Since(began) < length; {
		for _, i := range m.random.Perm(len(steps)) {
			m.step++
			steps[i](m.ids[m.random.IntN(len(m.ids))])
			time.Sleep(*pace)
			gauges.sample(m.T, m.lab, daemons...)
		}
	}
	must(m.T, m.lab.Settle())
	if faults := m.lab.Count(`^salt/(reactor/error|master/dropped)\t`); faults > 0 {
		m.Errorf("%d errors and drops are on the bus", faults)
	}
	time.Sleep(3 * time.Second) // for the last reactions
	for _, name := range daemons {
		must(m.T, syscall.Kill(m.lab.PID(name), syscall.SIGSTOP)) // so that none sees another end
	}
	for _, name := range daemons {
		goroutines[name] = m.endAndCount(name)
	}
	return gauges, goroutines
}

// endAndCount has Go print the daemon's goroutines, and moves that out of the log, where it would read as a crash.
func (m *mixer) endAndCount(name string) int {
	must(m.T, syscall.Kill(m.lab.PID(name), syscall.SIGQUIT))
	must(m.T, m.lab.Stop(name, syscall.SIGCONT))
	log, err := os.ReadFile(m.lab.Path(name + ".log"))
	must(m.T, err)
	before, stacks, found := bytes.Cut(log, []byte("SIGQUIT: quit"))
	if !found {
		m.Fatalf("%s had ended:\n%s", name, log)
	}
	must(m.T, m.lab.Write(name+".log", string(before)))
	must(m.T, m.lab.Write(name+".stacks", string(stacks)))
	return bytes.Count(stacks, []byte("\ngoroutine "))
}

// command runs a program with a daemon's configuration, and requires success and a text in its output.
func (m *mixer) command(want, name, program string, args ...string) {
	m.Helper()
	if output, err := m.lab.Command(name, program, args...).CombinedOutput(); err != nil || !bytes.Contains(output, []byte(want)) {
		m.Fatalf("step %d: %s %q: %v, and no %q in:\n%s", m.step, program, args, err, want, output)
	}
}

func (m *mixer) sendEvent(id string) {
	m.command("True", id, "salt-call", "event.send", fmt.Sprint("app/", m.step), fmt.Sprint("n=", m.step))
}

func (m *mixer) applyStates(string) {
	must(m.T, m.lab.Write("srv/salt/site/page.j2", fmt.Sprintf("page %d of {{ grains.id }}: {{ pillar.release }}\n", m.step)))
	m.command("Succeeded: 2 (changed=2)", harness.Master, "salt", "m*", "state.apply", "queue=True")
}

func (m *mixer) orchestrate(string) {
	m.command("Succeeded: 3", harness.Master, "salt-run", "state.orchestrate", "rollout", fmt.Sprintf("pillar={n: %d}", m.step))
}

func (m *mixer) editPillar(id string) {
	must(m.T, m.lab.Write("srv/pillar/site.new", fmt.Sprintf("release: r%d-{{ grains.id }}\n", m.step)))
	must(m.T, os.Rename(m.lab.Path("srv/pillar/site.new"), m.lab.Path("srv/pillar/site.sls")))
	m.command("True", harness.Master, "salt", id, "saltutil.refresh_pillar", "wait=True")
	m.command(fmt.Sprintf("r%d-%s", m.step, id), harness.Master, "salt", id, "pillar.get", "release", "unmask=True")
}

// editWatchedFile sets off a beacon, whose reaction removes the file.
func (m *mixer) editWatchedFile(id string) {
	path := fmt.Sprintf("%s/watched/%d", id, m.step)
	must(m.T, m.lab.Write(path, "stray"))
	must(m.T, harness.Until("the reaction to remove "+path, func() bool {
		_, err := os.Stat(m.lab.Path(path))
		return err != nil
	}))
}

func (m *mixer) editRules(id string) {
	must(m.T, m.lab.Write("master/master.d/more.conf", fmt.Sprintf("reactor: [other/%d: [salt://react/echo.sls]]\n", m.step)))
	must(m.T, syscall.Kill(m.lab.PID(id), syscall.SIGHUP))
}

// changeKeys lets a new minion in, uses it, and deletes its key. It keeps one private key, which is slow to make.
func (m *mixer) changeKeys(string) {
	id := fmt.Sprint("guest", m.step)
	must(m.T, os.RemoveAll(m.lab.Path("guest/root/var")))
	must(m.T, m.lab.Configure("guest"))
	must(m.T, m.lab.Write("guest/minion.d/id.conf", "id: "+id+"\n"))
	must(m.T, m.lab.Launch("guest"))
	must(m.T, harness.Until(id+" to answer", func() bool { return m.lab.Command(harness.Master, "salt", id, "test.ping").Run() == nil }))
	must(m.T, m.lab.Stop("guest", syscall.SIGKILL))
	m.command("deleted", harness.Master, "salt-key", "-y", "-d", id)
}

func (m *mixer) inspect(id string) {
	m.command(id, harness.Master, "salt-run", "manage.up")
	m.command("", harness.Master, "salt-run", "reactor.history", "limit=20")
	m.command("", harness.Master, "salt-run", "state.event", "since=1m", "count=5")
}
