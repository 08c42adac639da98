//go:build cluster

package cluster

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"brine/test/harness"
)

func TestTheSeventeenthMasterWaitsForAPlace(t *testing.T) {
	const most = 16
	r := newRig(t)
	r.must(r.Start())
	address := func() string {
		port, err := harness.FreePort()
		r.must(err)
		return "127.0.0.1:" + strconv.Itoa(port)
	}
	for i := Size; i <= most; i++ {
		r.Masters = append(r.Masters, address())
		r.must(r.configure(i, address(), []string{"nats://" + r.servers[i%Size]}))
		r.must(r.Write(Master(i)+"/master.d/lab.conf", rules))
		r.must(r.CopyKey(0, i))
		if i < most {
			r.must(r.LaunchMaster(i))
			r.must(r.AwaitMembers(0, i+1))
		}
	}

	output, err := r.Command(Master(most), "salt-master").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "at most 16 masters") {
		t.Fatalf("the seventeenth master ended with %v:\n%s", err, output)
	}
	r.ask(0, "salt-run", "event.send", "lab/after") // with this, m0 has read all that the seventeenth wrote
	if status, well := r.Status(0); !well || status.Dict("members").Len() != most {
		t.Errorf("the refused master left its mark: %v", status)
	}

	r.must(r.Stop(Master(1), syscall.SIGTERM))
	r.must(r.AwaitMembers(0, most-1))
	r.must(r.LaunchMaster(most))
	r.must(r.AwaitMembers(most, most))
}
