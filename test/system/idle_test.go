//go:build system

package system

import (
	"strconv"
	"testing"
	"time"
)

// BenchmarkIdleBeacons measures a minion whose five beacons have nothing to say, and what it costs systemd and D-Bus.
func BenchmarkIdleBeacons(b *testing.B) {
	sh(b, `cat >/etc/salt/minion.d/idle.conf <<END
beacons:
  service: [services: {nginx: {onchangeonly: true}}]
  inotify: [files: {/etc/hosts: {mask: [modify]}}]
  diskusage: [/: 100%]
  memusage: [percent: 100%]
  load: [averages: {1m: [0, 1000]}]
END`)
	defer sh(b, "rm /etc/salt/minion.d/idle.conf")
	startFleet(b)
	time.Sleep(10 * time.Second) // for the work of start-up to end
	spent := func(pid string) float64 {
		nanoseconds, _ := strconv.ParseFloat(sh(b, "cat /proc/"+pid+`/task/*/schedstat | awk '{n += $1} END {printf "%.0f", n}'`), 64)
		return nanoseconds
	}
	processes := map[string]string{"minion": sh(b, "systemctl show -P MainPID salt-minion"), "dbus": sh(b, "systemctl show -P MainPID dbus"), "systemd": "1"}
	before := map[string]float64{}
	for name, pid := range processes {
		before[name] = spent(pid)
	}
	for b.Loop() {
		time.Sleep(time.Second)
	}
	for name, pid := range processes {
		b.ReportMetric(100*(spent(pid)-before[name])/float64(b.Elapsed()), name+"-%core")
	}
}
