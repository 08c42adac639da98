//go:build system

package system

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// startFleet runs a master and a minion from our units. The minion watches nginx, and the master's reactor starts it.
func startFleet(t testing.TB) {
	sh(t, "systemctl start nginx salt-master salt-minion")
	t.Cleanup(func() { sh(t, "systemctl stop 'salt-*'") })
	eventually(t, "salt web1 test.ping")
}

// recordEvents has the bus written to /run/events.
func recordEvents(t *testing.T) {
	sh(t, "rm -f /run/events; systemd-run -q --collect --unit=events -p StandardOutput=file:/run/events salt-run state.event")
	t.Cleanup(func() { sh(t, "systemctl stop 'events*'") })
	eventually(t, "salt web1 test.ping && grep -q test.ping /run/events")
}

func TestStoppedServiceComesBack(t *testing.T) { nginxLoop(t) }

func nginxLoop(t *testing.T) {
	startFleet(t)
	recordEvents(t)
	sh(t, "systemctl stop nginx")
	eventually(t, `grep -q '^salt/beacon/web1/service/nginx.*"running": false' /run/events`)
	eventually(t, `grep '^salt/job/[0-9]*/ret/web1' /run/events | grep -q service.start`)
	expect(t, "systemctl is-active nginx", "active")
}

func TestAFailedLoginIsReported(t *testing.T) {
	startFleet(t)
	recordEvents(t)
	sh(t, `touch /var/log/btmp; salt web1 beacons.add btmp '[users: {root: {}}]'; su nobody -s /bin/sh -c 'echo wrong | su root' || true`)
	eventually(t, `grep -q '^salt/beacon/web1/btmp/.*"user": "root"' /run/events`)
}

func TestMinionRestartsItselfThroughAJob(t *testing.T) {
	startFleet(t)
	const mainPID = "systemctl show -P MainPID salt-minion"
	before := sh(t, mainPID)
	expect(t, "salt --out=txt -t 30 web1 service.restart salt-minion", "web1: True")
	eventually(t, "systemctl is-active salt-minion && test $("+mainPID+") != "+before+" && salt web1 test.ping")
}

// The rest of each run takes longer than stop_timeout.
func TestStateRunGoesOnAfterItHasAskedForARestart(t *testing.T) {
	startFleet(t)
	const mainPID = "systemctl show -P MainPID salt-minion"
	for _, restart := range []string{
		"cmd.run: [name: salt-call service.restart salt-minion, bg: true]",
		"service.running: [name: salt-minion, watch: [cmd: edit]]",
	} {
		before := sh(t, mainPID)
		sls := "{edit: {cmd.run: [name: id]}, restart: {" + restart + "}, rest: {cmd.run: [name: sleep 7, require: [restart]]}}"
		sh(t, "mkdir -p /srv/salt; echo '"+sls+"' >/srv/salt/restart.sls")
		sh(t, "salt -t 30 web1 state.apply restart | grep 'Succeeded: 3'")
		eventually(t, "systemctl is-active salt-minion && test $("+mainPID+") != "+before+" && salt web1 test.ping")
	}
}

func TestCommandThatRestartsTheMinionReturns(t *testing.T) {
	startFleet(t)
	const mainPID = "systemctl show -P MainPID salt-minion"
	// Without --no-block the command waits for the minion, which waits for the command until stop_timeout.
	for flag, want := range map[string]string{"--no-block": "web1:", "": "interrupted"} {
		before := sh(t, mainPID)
		out := sh(t, "salt -t 30 web1 cmd.run 'systemctl "+flag+" restart salt-minion' || true")
		if !strings.Contains(out, want) || flag != "" && out != want {
			t.Errorf("systemctl %s restart returned %q, want %q", flag, out, want)
		}
		eventually(t, "systemctl is-active salt-minion && test $("+mainPID+") != "+before+" && salt web1 test.ping")
	}
}

func TestUnitsReloadAndRecover(t *testing.T) {
	startFleet(t)
	for _, unit := range []string{"salt-master", "salt-minion"} {
		mainPID := "systemctl show -P MainPID " + unit
		before := sh(t, mainPID)
		expect(t, "systemctl reload "+unit+"; salt web1 test.ping >/dev/null; "+mainPID, before)
		sh(t, "kill -KILL "+before)
		eventually(t, "systemctl is-active "+unit+" && test $("+mainPID+") != "+before+" && salt web1 test.ping")
	}
}

// BenchmarkKilledService reports, by systemd's own clock, the time from the death of a service's process to the start of the next.
func BenchmarkKilledService(b *testing.B) {
	sh(b, "systemctl start idle")
	startFleet(b)
	var delays []float64
	for b.Loop() {
		before := sh(b, "systemctl show -P MainPID idle")
		sh(b, "kill -KILL "+before)
		time.Sleep(2200 * time.Millisecond) // any sooner, and the reactor would take the next death for a loop
		eventually(b, "systemctl is-active idle && test $(systemctl show -P MainPID idle) != "+before)
		stamps := strings.Fields(sh(b, "systemctl show -P ActiveExitTimestampMonotonic idle; systemctl show -P InactiveExitTimestampMonotonic idle"))
		died, _ := strconv.ParseFloat(stamps[0], 64)
		starting, _ := strconv.ParseFloat(stamps[1], 64)
		delays = append(delays, (starting-died)/1000)
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2], "median-ms")
	b.ReportMetric(delays[len(delays)-1], "worst-ms")
}
