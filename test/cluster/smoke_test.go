package cluster

import (
	"debug/buildinfo"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"brine/internal/value"
	"brine/test/harness"
)

func TestTheServerIsNotLinkedIn(t *testing.T) {
	info, err := buildinfo.ReadFile(filepath.Join(harness.Bin(t), "salt-master"))
	if err != nil || !strings.Contains(info.String(), "nats.go") || strings.Contains(info.String(), "nats-server") {
		t.Fatal(info, err)
	}
}

func TestThreeMastersActAsOne(t *testing.T) {
	const minions = 12
	r := newRig(t)
	r.must(r.Start())
	f := r.newFleet(minions, r.Masters...)
	work := func(n int) {
		for _, m := range f.Minions {
			m.Fire("lab/work", value.DictOf("n", n))
			m.Fire("lab/once", value.NewDict(0))
		}
		for _, m := range f.Minions {
			r.until("the reaction to "+m.ID, func() bool { return f.count(m.ID+"/"+value.Str(int64(n))) > 0 })
		}
	}
	work(1)
	for i := range Size {
		if answers, _ := r.ask(i, "salt", "--static", "*", "test.ping").(*value.Dict); answers.Len() != minions {
			t.Errorf("%s reached %d minions", Master(i), answers.Len())
		}
	}
	status, _ := r.Status(1)
	for name, member := range status.Dict("members").Named() {
		if member.(*value.Dict).Int("rendered") == 0 {
			t.Errorf("%s took no share of the reactions: %s", name, value.Repr(status))
		}
	}

	r.must(r.Stop(Master(0), syscall.SIGKILL))
	r.must(r.LaunchMaster(0))
	work(2)
	r.must(r.AwaitMembers(0, Size))
	r.history()
	for job, times := range f.ran {
		if times != 1 && job != "test.ping" {
			t.Errorf("%s ran %d times", job, times)
		}
	}
	if f.count("test.arg") != 1 {
		t.Error("the throttled reaction never ran")
	}
}
