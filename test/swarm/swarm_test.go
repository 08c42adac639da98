package swarm_test

import (
	"context"
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"brine/internal/value"
	"brine/test/harness"
	"brine/test/swarm"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exercise has eight minions join, fire events, and answer a job by grain.
func exercise(t *testing.T, bin string, stock bool) (*harness.Lab, *swarm.Swarm) {
	lab, err := harness.NewLab(t.TempDir(), bin)
	must(t, err)
	t.Cleanup(func() { must(t, lab.Close()) })
	must(t, lab.Write("srv/pillar/top.sls", "base: {'*': [own]}"))
	must(t, lab.Write("srv/pillar/own.sls", "name: {{ grains.id }}"))
	must(t, lab.StartMaster())
	s, err := swarm.New(swarm.Options{Masters: []string{lab.Address()}, Dir: lab.Path("swarm"), Count: 8, Stock: stock})
	must(t, err)
	t.Cleanup(s.Close)
	s.Start()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	must(t, s.Wait(ctx))
	for _, m := range s.Minions {
		if name := m.Pillar().Text("name"); name != m.ID {
			t.Errorf("%s has the pillar of %q", m.ID, name)
		}
		m.Fire("hello/"+m.ID, value.DictOf("n", m.Index))
	}
	must(t, s.Flush(ctx))
	must(t, harness.Until("eight events", func() bool { return lab.Count("^hello/") == 8 }))

	output, err := lab.Command(harness.Master, "salt", "--static", "--out=json", "-G", "role:db", "test.ping").Output()
	must(t, err)
	var answers map[string]bool
	must(t, json.Unmarshal(output, &answers))
	if got := fmt.Sprint(answers); got != "map[sim00001:true sim00005:true]" {
		t.Errorf("the answers are %s", got)
	}
	return lab, s
}

func TestAgainstBrine(t *testing.T) {
	for _, stock := range []bool{false, true} {
		t.Run(fmt.Sprintf("stock=%v", stock), func(t *testing.T) {
			lab, s := exercise(t, harness.Bin(t), stock)
			must(t, lab.Stop(harness.Master, syscall.SIGKILL))
			s.Minions[0].Fire("meanwhile", value.NewDict(0))
			must(t, lab.Launch(harness.Master))
			must(t, harness.Until("all to come back", func() bool { return s.SignIns.Load() == 16 && s.Minions[0].Unsent() == 0 }))
		})
	}
}

func TestAgainstPython(t *testing.T) { exercise(t, harness.Peer(t), true) }

func TestBounds(t *testing.T) {
	local := []string{"127.0.0.1:1"}
	for name, opts := range map[string]swarm.Options{
		"a host name":  {Masters: []string{"localhost:1"}, Count: 1},
		"no master":    {Count: 1},
		"too many":     {Masters: local, Count: swarm.MaxCount + 1},
		"for too long": {Masters: local, Count: 1, Lifetime: swarm.MaxLifetime + time.Second},
	} {
		opts.Dir = t.TempDir()
		if _, err := swarm.New(opts); err == nil {
			t.Errorf("%s: a swarm was made", name)
		}
	}
}
