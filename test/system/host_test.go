//go:build system

package system

import (
	"strings"
	"testing"
)

func TestOrderlyRestartIsNoOutage(t *testing.T) {
	startFleet(t)
	recordEvents(t)
	sh(t, "systemctl restart nginx; systemctl reload nginx; systemctl restart nginx")
	// Events keep their order, so a real outage marks the end.
	sh(t, "systemctl start idle")
	eventually(t, "systemctl stop idle; grep -q '^salt/beacon/web1/service/idle.*\"running\": false' /run/events")
	expect(t, `grep -c '^salt/beacon/web1/service/nginx.*"running": false' /run/events || true`, "0")
}

func TestJournaldBeacon(t *testing.T) {
	startFleet(t)
	recordEvents(t)
	t.Cleanup(func() { sh(t, "rm -f /etc/salt/minion.d/beacons.conf") })
	sh(t, `salt web1 beacons.add journald '[{services: {alarm: {SYSLOG_IDENTIFIER: oven, PRIORITY: 3}}}]'`)
	eventually(t, `echo fine | systemd-cat -t oven -p info; echo 'très hot' | systemd-cat -t oven -p err; grep -q '^salt/beacon/web1/journald/alarm.* hot"' /run/events`)
	expect(t, `grep -c '^salt/beacon/web1/journald/.*"fine"' /run/events || true`, "0")
}

func TestRebootIsScheduledOrRefused(t *testing.T) {
	t.Cleanup(func() { sh(t, "shutdown -c") })
	const scheduled = "/run/systemd/shutdown/scheduled"
	for command, want := range map[string]string{
		"salt-call --local system.reboot at_time=-c":                                      "not a valid time",
		"salt-call --local system.reboot soon":                                            "Failed to parse time",
		"runuser -u nobody -- salt-call --local -c /tmp/nobody system.reboot at_time=600": "ailed",
	} {
		sh(t, "mkdir -p /tmp/nobody; printf 'root_dir: /tmp/nobody\\nid: web1\\n' >/tmp/nobody/minion; chown nobody /tmp/nobody")
		if out, err := box.command(command).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, want a failure with %q\n%s", command, err, want, out)
		}
		sh(t, "test ! -e "+scheduled)
	}
	expect(t, "salt-call --local system.reboot 600 >/dev/null; grep ^MODE "+scheduled, "MODE=reboot")
	expect(t, "salt-call --local system.shutdown at_time=600 >/dev/null; grep ^MODE "+scheduled, "MODE=poweroff")
	expect(t, "at=$(date -d '+5 hours' +%H:%M); salt-call --local system.reboot \"'$at'\" >/dev/null; "+
		"test $(date -d @$(sed -n 's/^USEC=//p' "+scheduled+" | cut -c-10) +%H:%M) = $at && grep ^MODE "+scheduled, "MODE=reboot")
}

func TestSignedAptRepository(t *testing.T) {
	if box.command("command -v gpg").Run() != nil {
		t.Skip("the root has no gpg")
	}
	sh(t, "sh /srv/make-debs; sh /srv/sign-debs; systemctl start nginx")
	t.Cleanup(func() { sh(t, "dpkg --purge tea; rm -f /etc/apt/sources.list.d/signed.list") })
	const (
		source = "deb [signed-by=/etc/apt/keyrings/tea.gpg] http://127.0.0.1/debs ./"
		repo   = `pkgrepo.managed: [name: "` + source + `", file: /etc/apt/sources.list.d/signed.list, aptkey: false, key_url: "http://127.0.0.1/debs/`
	)
	apply(t, "it: {"+repo+`stranger.asc"]}`, "")
	refuse(t, `pkg.installed: [name: tea, refresh: true]`, "NO_PUBKEY")
	sh(t, "rm /etc/apt/sources.list.d/signed.list")
	converge(t, repo+`owner.asc"]`, "Configured package repo '"+source+"'", "")
	converge(t, `pkg.installed: [name: tea]`, "The following packages were installed/updated: tea", `{"tea":{"old":"","new":"2.0-1"}}`)
}
