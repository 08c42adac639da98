//go:build soak

package fault

import (
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"brine/test/harness"
)

// The backlog is above the minion's queue of arrivals, and above its memory of finished jobs.
func TestBacklogOfJobsRunsOnce(t *testing.T) {
	const count = 6000
	r := newRig(t,
		"srv/pillar/top.sls", "base: {other: [slow]}", "srv/pillar/slow.sls", "slept: {{ salt['test.sleep'](3) }}",
		"master/master.d/bulk.conf", "reactor: [bulk: [salt://bulk.sls]]",
		"srv/salt/bulk.sls", "echo:\n  local.test.echo: [tgt: other, arg: [{{ data.data.n }}]]",
		"other/minion.d/log.conf", "log_level: info\nlog_level_logfile: quiet")
	network := r.viaProxy()
	r.write("other/minion.d/proxy.conf", strings.Split(r.read("web/minion.d/proxy.conf"), "\n")[0])
	r.write("web/minion.d/proxy.conf", "")
	r.start(master, web, "other")
	starts := func() []string {
		return regexp.MustCompile(`Running a job jid=\d+ fun=test.echo`).FindAllString(r.read("other.log"), -1)
	}
	returned := func(want int) {
		r.must(harness.Until("the returns", func() bool { return strings.Count(r.read("events.log"), `"fun": "test.echo", "fun_args"`) >= want }))
	}

	// First the jobs wait for the minion.
	r.kill("other")
	r.flood("bulk", count, "")
	r.start("other")
	returned(count)

	// Then the returns wait for a master that offers each job again, to a minion that is starting.
	network.loseUp.Store(true)
	r.flood("bulk", count, "")
	r.must(harness.Until("the jobs to start", func() bool { return len(starts()) >= 2*count }))
	r.must(r.lab.Stop("other", syscall.SIGTERM))
	r.kill(master)
	network.loseUp.Store(false)
	r.start(master, "other")
	returned(2 * count)
	r.succeeds("True", "salt", "other", "test.ping")
	if all := starts(); len(all) != 2*count || len(slices.Compact(slices.Sorted(slices.Values(all)))) != 2*count {
		t.Fatalf("%d starts of %d jobs", len(all), 2*count)
	}
}

func TestMasterNoticesAHalfOpenConnection(t *testing.T) {
	r := newRig(t)
	network := r.viaProxy()
	r.start(master, web).succeeds(web, "salt-run", "manage.present")
	network.partition(true)
	r.eventually(web, "salt-run", "manage.not_present")
	network.partition(false)
	r.checkNotes()
}

func TestCommandsOutliveAFrozenDaemon(t *testing.T) {
	r := newRig(t).start(master, web)
	r.signal(web, syscall.SIGSTOP)
	r.note("not responding.*True")
	r.signal(web, syscall.SIGCONT)
	r.signal(master, syscall.SIGSTOP)
	r.fails("the master is not responding", "salt", web, "test.ping")
	r.signal(master, syscall.SIGCONT)
	r.checkNotes()
}
