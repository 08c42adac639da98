//go:build system

package system

import "testing"

func TestApt(t *testing.T) {
	sh(t, "sh /srv/make-debs")
	const repo = `{name: "deb [trusted=yes] file:/srv/debs ./"}`
	converge(t, `pkgrepo.managed: [`+repo+`, file: /etc/apt/sources.list.d/local.list]`, "Configured package repo 'deb [trusted=yes] file:/srv/debs ./'", "")
	converge(t, `pkg.installed: [name: tea, version: "<2"]`, "The following packages were installed/updated: tea<2", `{"tea":{"old":"","new":"1.0-1"}}`)
	converge(t, `pkg.held: [name: tea]`, "Package tea is now being held", "")
	converge(t, `pkg.latest: [name: tea]`, "The following packages were successfully installed/upgraded: tea", `{"tea":{"old":"1.0-1","new":"2.0-1"}}`)
	expect(t, "apt-mark showhold", "tea")
	converge(t, `pkg.unheld: [name: tea]`, "Package tea is no longer being held.", "")
	converge(t, `pkg.installed: [pkgs: [dpkg, tea: 1.0-1]]`,
		"The following packages were installed/updated: tea=1.0-1\nThe following packages were already installed: dpkg", `{"tea":{"old":"2.0-1","new":"1.0-1"}}`)
	converge(t, `pkg.uptodate: []`, "Upgrade ran successfully", `{"tea":{"old":"1.0-1","new":"2.0-1"}}`)
	converge(t, `pkg.removed: [name: tea]`, "All targeted packages were removed.", `{"tea":{"old":"2.0-1","new":""}}`)
	converge(t, `pkg.purged: [name: tea]`, "All targeted packages were purged.", `{"removed":{"tea":{"old":"2.0-1","new":""}},"installed":{}}`)
	converge(t, `pkg.installed: [sources: [tea: /srv/debs/tea_1.0-1.deb], hold: true]`,
		"The following packages were installed/updated: tea\nPackage tea is now being held.", `{"tea":{"old":"install","new":"1.0-1\nhold"}}`)
	refuse(t, `pkg.installed: [name: coffee]`, "errors:\n    - E: Unable to locate package coffee")
	refuse(t, `pkg.installed: [name: te.]`, "Unable to locate package te.")
	refuse(t, `pkgrepo.managed: [name: "deb file:/srv/other ./", file: /etc/apt/sources.list.d/other]`, "apt would ignore")
	sh(t, "apt-mark unhold tea; dpkg --unpack /srv/debs/tea_2.0-1.deb")
	expect(t, `salt-call --local --out=txt state.single pkg.removed name=tea 'pkgs=[]' | grep -c 'already absent'`, "1")
	converge(t, `pkg.removed: [name: tea]`, "All targeted packages were removed.", `{"tea":{"old":"2.0-1","new":""}}`)
	expect(t, `salt-call --local --out=txt pkg.install 'te*'`, "local: {'tea': {'old': '', 'new': '2.0-1'}}")
	refuse(t, `pkg.installed: [name: cron-]`, "not a valid package name")
	refuse(t, `pkg.installed: [name: --simulate]`, "not a valid package name")
	converge(t, `pkgrepo.absent: [`+repo+`]`, "Removed repo deb [trusted=yes] file:/srv/debs ./", "")
	expect(t, "ls /etc/apt/sources.list.d", "")
}

func TestDnf(t *testing.T) {
	if box.command("command -v dnf && command -v rpmbuild && command -v createrepo_c").Run() != nil {
		t.Skip("the root has no dnf, rpmbuild or createrepo_c")
	}
	sh(t, "sh /srv/make-rpms; echo 'providers: {pkg: yumpkg}' >/etc/salt/minion.d/dnf.conf")
	defer sh(t, "rm /etc/salt/minion.d/dnf.conf")
	converge(t, `pkgrepo.managed: [name: local, humanname: Local, baseurl: "file:///srv/rpms", gpgcheck: false]`, "Configured package repo 'local'", `{"repo":"local"}`)
	expect(t, "cat /etc/yum.repos.d/local.repo", "[local]\nname=Local\nbaseurl=file:///srv/rpms\ngpgcheck=0\nenabled=1")
	converge(t, `pkg.installed: [name: tea, version: "<2"]`, "The following packages were installed/updated: tea<2", `{"tea":{"old":"","new":"1.0-1"}}`)
	converge(t, `pkg.held: [name: tea]`, "Package tea is now being held", "")
	expect(t, "salt-call --local --out=txt pkg.list_upgrades refresh=False disableexcludes=all", "local: {}")
	converge(t, `pkg.unheld: [name: tea]`, "Package tea is no longer being held.", "")
	converge(t, `pkg.latest: [name: tea]`, "The following packages were successfully installed/upgraded: tea", `{"tea":{"old":"1.0-1","new":"2.0-1"}}`)
	converge(t, `pkg.installed: [name: tea, version: 1.0-1]`, "The following packages were installed/updated: tea=1.0-1", `{"tea":{"old":"2.0-1","new":"1.0-1"}}`)
	converge(t, `pkg.uptodate: []`, "Upgrade ran successfully", `{"tea":{"old":"1.0-1","new":"2.0-1"}}`)
	converge(t, `pkg.removed: [name: tea]`, "All targeted packages were removed.", `{"tea":{"old":"2.0-1","new":""}}`)
	converge(t, `pkg.installed: [sources: [tea: /srv/rpms/noarch/tea-1.0-1.noarch.rpm]]`, "The following packages were installed/updated: tea", "")
	refuse(t, `pkg.installed: [name: coffee]`, "coffee")
	converge(t, `pkgrepo.absent: [name: local]`, "Removed repo local", "")
}

func TestUsersAndGroups(t *testing.T) {
	converge(t, `group.present: [name: crew, gid: 4000]`, "New group crew created", `{"name":"crew","passwd":"x","gid":4000,"members":[]}`)
	converge(t, `user.present: [name: ada, uid: 4001, groups: [crew], optional_groups: [nope, adm], fullname: Ada L, shell: /bin/bash, `+
		`password: secret, hash_password: true, maxdays: 90]`, "New user ada created", "")
	expect(t, "getent passwd ada; id -Gn ada; stat -c %U /home/ada", "ada:x:4001:4001:Ada L:/home/ada:/bin/bash\nada adm crew\nada")
	expect(t, `perl -e '$h = (getpwnam "ada")[1]; print crypt("secret", $h) eq $h'`, "1")
	expect(t, `echo 'export FROM=profile' >>/home/ada/.profile; salt-call --local --out=txt cmd.run 'echo $(id -Gn) $PWD $FROM' runas=ada`,
		"local: ada adm crew /home/ada profile")
	converge(t, `user.present: [name: ada, groups: [], roomnumber: 7, password: secret, hash_password: true, password_lock: true]`,
		"Updated user ada", `{"groups":["ada"],"roomnumber":"7","passwd":"XXX-REDACTED-XXX"}`)
	converge(t, `group.present: [name: crew, addusers: [ada]]`,
		"The following group attributes are set to be changed:\naddusers: ['ada']\n", `{"Final":"Allchangesappliedsuccessfully"}`)
	converge(t, `user.present: [name: eve, gid: crew, groups: [crew]]`, "New user eve created", "")
	expect(t, "getent group crew; userdel eve", "crew:x:4000:ada")
	expect(t, "salt-call --local --out=txt group.deluser crew root", "local: True")
	expect(t, `useradd -M -d /srv guest; salt-call --local state.single user.absent name=guest purge=True | grep -c 'not owned by guest'`, "1")
	refuse(t, `user.present: [name: ada, uid: 4002]`, "Changing uid (4001 -> 4002) not permitted")
	refuse(t, `user.present: [name: bob, groups: [nope]]`, "The following group(s) are not present: nope")
	refuse(t, `user.present: [name: --help]`, "Failed to create new user --help")
	refuse(t, `group.present: [name: other, gid: 4000]`, "already taken by group crew")
	converge(t, `user.absent: [name: ada, purge: true]`, "Removed user ada", `{"adagroup":"removed","ada":"removed"}`)
	converge(t, `group.absent: [name: crew]`, "Removed group crew", `{"crew":""}`)
}

func TestCron(t *testing.T) {
	sh(t, "echo '1 1 * * * mine' | crontab -u www-data -")
	converge(t, `cron.present: [name: backup, user: www-data, minute: random, identifier: B]`, "Cron backup added to www-data's crontab", `{"www-data":"backup"}`)
	converge(t, `cron.present: [name: backup -v, user: www-data, minute: 5, identifier: B, comment: Nightly]`, "Cron backup -v updated", "")
	converge(t, `cron.env_present: [name: MAILTO, user: www-data]`, "Cron env MAILTO added to www-data's crontab", "")
	expect(t, "crontab -u www-data -l",
		"1 1 * * * mine\n# Lines below here are managed by Salt, do not edit\nMAILTO=\"\"\n# Nightly SALT_CRON_IDENTIFIER:B\n5 * * * * backup -v")
	converge(t, `cron.absent: [name: x, user: www-data, identifier: B]`, "Cron x removed from www-data's crontab", "")
	converge(t, `cron.present: [name: hello, special: "@reboot"]`, "Cron hello added to root's crontab", "")
	converge(t, `cron.absent: [name: hello]`, "Cron hello removed from root's crontab", "")
	refuse(t, `cron.present: [name: x, minute: 61]`, "bad minute")
}

func TestServices(t *testing.T) {
	converge(t, `service.dead: [name: nginx, enable: false]`, "Service nginx has been disabled, and is dead", `{"nginx":true}`)
	converge(t, `service.masked: [name: nginx]`, "Service nginx was masked", `{"masked":{"old":false,"new":true}}`)
	refuse(t, `service.running: [name: nginx]`, "masked")
	converge(t, `service.unmasked: [name: nginx]`, "Service nginx was unmasked", "")
	converge(t, `service.running: [name: nginx]`, "Started service nginx", `{"nginx":true}`)
	converge(t, `service.enabled: [name: nginx]`, "Service nginx has been enabled, and is in the desired state", `{"nginx":true}`)
	refuse(t, `service.running: [name: nope]`, "The named service nope is not available")

	const mainPID = "systemctl show -P MainPID nginx"
	for reload, comment := range map[string]string{"true": "Service reloaded", "false": "Service restarted"} {
		before := sh(t, mainPID)
		r := apply(t, "edit: test.succeed_with_changes\nnginx: {service.running: [reload: "+reload+", watch: [edit]]}", "")["nginx"]
		if same := sh(t, mainPID) == before; r.Comment != comment || same != (reload == "true") {
			t.Errorf("reload: %s gave %q, and the same process: %v", reload, r.Comment, same)
		}
	}

	// A new or edited unit file needs no daemon-reload of the user's.
	sh(t, `printf '[Service]\nExecStart=sleep 111\n' >/etc/systemd/system/nap.service`)
	converge(t, `service.running: [name: nap]`, "Started service nap", "")
	expect(t, `sed -i s/111/222/ /etc/systemd/system/nap.service; salt-call --local service.restart nap >/dev/null
		systemctl show -P ExecStart nap | grep -o 'sleep 222'`, "sleep 222")
}

func TestUnitsThatAreNotPlain(t *testing.T) {
	const call = "salt-call --local --out=txt "
	sh(t, `cd /lib/systemd/system; printf '[Service]\nExecStart=sleep 111\n[Install]\nWantedBy=multi-user.target\n' | tee real.service each@.service
		ln -s real.service alias.service; systemctl daemon-reload`)
	expect(t, call+"service.enabled alias", "local: False")
	expect(t, "systemctl -q enable real; "+call+"service.enabled alias", "local: True")
	expect(t, call+"service.status 'each*'", "local: {'each@': False}")
	expect(t, call+"service.available each@; "+call+"service.available none@", "local: True\nlocal: False")
	converge(t, `service.running: [name: each@one, enable: true]`, "Service each@one has been enabled, and is running", "")
	converge(t, `service.masked: [name: getty@]`, "Service getty@ was masked", "")
	expect(t, "systemctl show -P OOMPolicy salt-minion", "continue")
}

func TestAnotherUsersKeys(t *testing.T) {
	const key = "AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
	sh(t, "useradd -m kim")
	converge(t, `ssh_auth.present: [name: `+key+`, user: kim]`, "The authorized host key "+key+" for user kim was added", "")
	converge(t, `ssh_auth.present: [name: `+key+`, user: kim, comment: kim]`, "The authorized host key "+key+" for user kim was updated", "")
	expect(t, "cd ~kim; stat -c '%U %a' .ssh .ssh/*; cat .ssh/*", "kim 700\nkim 600\nssh-ed25519 "+key+" kim")
	sh(t, "su kim -c 'cd; rm -r .ssh; ln -s /root .ssh'")
	refuse(t, `ssh_auth.present: [name: `+key+`, user: kim]`, "refusing to follow")
}

func TestHostSettings(t *testing.T) {
	converge(t, `timezone.system: [name: Europe/Paris]`, "Set timezone Europe/Paris", `{"timezone":"Europe/Paris"}`)
	expect(t, "date -d @0 +%H", "01")
	// The machine has a network namespace of its own, so this setting is not the host's.
	converge(t, `sysctl.present: [name: net.ipv4.ip_local_port_range, value: 20000 30000]`, "Updated sysctl value net.ipv4.ip_local_port_range = 20000 30000", "")
	expect(t, "cat /proc/sys/net/ipv4/ip_local_port_range", "20000\t30000")
	converge(t, `alternatives.install: [name: pet, link: /usr/bin/pet, path: /usr/bin/cat, priority: 9]`, "Alternative for pet set to path /usr/bin/cat with priority 9", "")
	converge(t, `alternatives.install: [name: pet, link: /usr/bin/pet, path: /usr/bin/tac, priority: 1]`,
		"Alternative /usr/bin/tac for pet registered with priority 1 and not set to default", "")
	converge(t, `alternatives.set: [name: pet, path: /usr/bin/tac]`, "Alternative for pet set to path /usr/bin/tac", `{"path":"/usr/bin/tac"}`)
	converge(t, `alternatives.remove: [name: pet, path: /usr/bin/tac]`, "Alternative for pet removed. Falling back to path /usr/bin/cat", "")
	converge(t, `mount.mounted: [name: /mnt/my disk, device: tmpfs, fstype: tmpfs, opts: "size=1m", mkmnt: true]`,
		"Target was successfully mounted. Added new entry to the fstab.", `{"mount":true,"persist":"new"}`)
	converge(t, `mount.mounted: [name: /mnt/my disk, device: tmpfs, fstype: tmpfs, opts: "size=1m,noexec"]`, "Target was already mounted. Updated the entry in the fstab.", "")
	expect(t, "findmnt -no OPTIONS '/mnt/my disk' | grep -o noexec", "noexec")
	converge(t, `mount.mounted: [name: /mnt/my disk, device: tmpfs, fstype: tmpfs, opts: "size=1m"]`, "Target was already mounted. Updated the entry in the fstab.", "")
	expect(t, "findmnt -no OPTIONS '/mnt/my disk' | grep -c noexec || true", "0")
	converge(t, `mount.mounted: [name: /mnt/later, device: tmpfs, fstype: tmpfs, mkmnt: true, mount: false]`,
		"/mnt/later was created, not mounted. Added new entry to the fstab.", "")
	expect(t, "salt-call --local --out=quiet mount.mount /mnt/later; findmnt -no FSTYPE /mnt/later", "tmpfs")
	refuse(t, `timezone.system: [name: zone.tab]`, "Zone does not exist")
	converge(t, `mount.unmounted: [name: /mnt/my disk, persist: true]`, "Target was successfully unmounted. Removed target from fstab", `{"umount":true,"persist":"purged"}`)
}
