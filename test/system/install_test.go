//go:build system

package system

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const (
	aptGet = "DEBIAN_FRONTEND=noninteractive apt-get -qy "
	// fingerprint changes with any key or main configuration file.
	fingerprint = "find /etc/salt/master /etc/salt/minion /etc/salt/pki -type f | sort | xargs sha256sum"
	// configure gives a new installation the nginx loop, in drop-ins.
	configure = "mkdir -p /etc/salt/master.d /etc/salt/minion.d; " +
		"cp /etc/salt.aside/master /etc/salt/master.d/loop.conf; cp /etc/salt.aside/minion /etc/salt/minion.d/loop.conf"
	bothUnits = " salt-master salt-minion"
)

// bareMachine sets the installation that other tests use aside, until the test ends.
func bareMachine(t *testing.T) {
	const places = "/usr/local /etc/salt /var/cache/salt /var/log/salt /run/salt /etc/systemd/system"
	sh(t, "for dir in "+places+`; do mkdir -p $dir; mv $dir $dir.aside; done
		mkdir /usr/local; cp -a /etc/systemd/system.aside /etc/systemd/system; rm /etc/systemd/system/salt-*; systemctl daemon-reload`)
	t.Cleanup(func() {
		sh(t, "systemctl stop 'salt-*'; for dir in "+places+"; do rm -rf $dir; mv $dir.aside $dir; done; systemctl daemon-reload")
	})
}

// withPackages copies what `make package` built to /srv/brine/ROLE.deb and .rpm, in a bare machine.
func withPackages(t *testing.T) {
	version := os.Getenv("BRINE_VERSION")
	if version == "" {
		t.Skip("needs BRINE_VERSION and the packages of that version, as `make test-system` provides")
	}
	bareMachine(t)
	sh(t, "mkdir -p /srv/brine; : >/etc/apt/sources.list") // apt would read all of Debian's index at each call
	rpmArch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	for _, role := range []string{"master", "minion", "api"} {
		for format, rest := range map[string]string{".deb": "_" + version + "_" + runtime.GOARCH, ".rpm": "-" + version + "-1." + rpmArch} {
			must(t, host("cp", "../../dist/brine-"+role+rest+format, box.root+"/srv/brine/"+role+format))
		}
	}
	t.Cleanup(func() {
		sh(t, "dpkg --purge brine-api brine-master brine-minion salt-api salt-master salt-minion salt-common")
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInstallFromAClone(t *testing.T) {
	bareMachine(t)
	repo, err := filepath.Abs("../..")
	must(t, err)
	clone := t.TempDir()
	must(t, host("git", "clone", "--depth=1", "file://"+repo, clone))
	must(t, host("make", "-C", clone, "install", "DESTDIR="+box.root))
	sh(t, configure)
	nginxLoop(t)

	sh(t, "echo '# mine' >/etc/salt/minion")
	must(t, host("make", "-C", clone, "install", "DESTDIR="+box.root, "PREFIX=/opt/my brine"))
	expect(t, "cat /etc/salt/minion", "# mine")
	expect(t, "cd '/opt/my brine'; systemd-analyze verify lib/systemd/system/salt-minion.service; grep ExecStart lib/systemd/system/salt-minion.service",
		`ExecStart="/opt/my brine/bin/salt-minion"`)
	expect(t, `zgrep -c 'accept\\-all' /usr/local/share/man/man1/salt-key.1.gz`, "1")
	expect(t, `bash -c '. /usr/local/share/bash-completion/completions/salt-run; complete -p salt-run' | grep -o __start_salt-run`, "__start_salt-run")
}

func TestDebsInstallAndUpgrade(t *testing.T) {
	withPackages(t)
	sh(t, aptGet+"install /srv/brine/master.deb /srv/brine/minion.deb")
	expect(t, "systemctl is-enabled"+bothUnits+"; systemctl is-active"+bothUnits+" || true", "enabled\nenabled\ninactive\ninactive")
	sh(t, configure)
	nginxLoop(t)

	// The job goes on for longer than a stopping minion would wait.
	const mainPID = "systemctl show -P MainPID salt-minion"
	before := sh(t, mainPID)
	sh(t, `dpkg-deb -R /srv/brine/minion.deb /tmp/newer; sed -i 's/^Version: .*/Version: 999/' /tmp/newer/DEBIAN/control
		dpkg-deb -Znone -b /tmp/newer /srv/brine/newer.deb; rm -r /tmp/newer
		printf 'up: {pkg.installed: [sources: [brine-minion: /srv/brine/newer.deb]]}\nsleep 8: cmd.run\n' >/srv/salt/upgrade.sls`)
	expect(t, "salt -t 60 web1 state.apply upgrade | grep ^Succeeded", "Succeeded: 2 (changed=2)")
	eventually(t, "systemctl is-active salt-minion && test $("+mainPID+") != "+before+" && salt web1 pkg.version brine-minion | grep 999")

	kept := sh(t, fingerprint)
	sh(t, aptGet+"purge brine-master brine-minion")
	expect(t, fingerprint, kept)
	expect(t, "dpkg-divert --list '/etc/salt/*'; find /etc/systemd/system -name 'salt-*'; systemctl is-active"+bothUnits+" || true", "inactive\ninactive")
}

func TestDebsReplaceSaltAndGiveWay(t *testing.T) {
	const (
		installSalt = aptGet + "install --reinstall -o Dpkg::Options::=--force-confold /srv/salt-debs/*.deb"
		units       = "systemctl is-enabled" + bothUnits + "; systemctl is-active" + bothUnits + "; systemctl show -P Description" + bothUnits + " | grep ."
		running     = "enabled\nenabled\nactive\nactive\n"
		ours        = running + "Salt master (Brine)\nSalt minion (Brine)"
	)
	withPackages(t)
	// The master's file stays as Salt ships it, and the minion's is edited.
	sh(t, "sh /srv/make-salt-debs; "+installSalt+"; "+configure+"; echo '# mine' >>/etc/salt/minion; systemctl disable --now salt-api")
	configs := sh(t, "cat /etc/salt/master /etc/salt/minion")

	sh(t, aptGet+"install /srv/brine/master.deb /srv/brine/api.deb")
	expect(t, units+"; salt-call; systemctl is-enabled salt-api || true", running+"Salt master (Brine)\nPython\npython\ndisabled")
	sh(t, aptGet+"install /srv/brine/minion.deb")
	expect(t, units, ours)
	eventually(t, "salt web1 test.ping")
	expect(t, "cat /etc/salt/master /etc/salt/minion", configs)
	kept := sh(t, fingerprint)

	for _, purge := range []string{"", aptGet + "purge salt-api salt-master salt-minion salt-common"} {
		sh(t, purge)
		expect(t, units, ours)
		sh(t, installSalt)
		expect(t, units+"; salt-call", running+"Python\nPython\npython")
		expect(t, fingerprint, kept)
		sh(t, aptGet+"install /srv/brine/master.deb /srv/brine/minion.deb")
	}
	sh(t, installSalt+"; "+aptGet+"install --purge /srv/brine/master.deb /srv/brine/minion.deb")
	expect(t, units, ours)
	expect(t, fingerprint, kept)
	nginxLoop(t)

	// Salt's packages run the master as "salt", and root runs the commands.
	expect(t, "stat -c %U /proc/$(systemctl show -P MainPID salt-master)", "salt")
	sh(t, "salt-key -yd web1; systemctl restart salt-minion")
	eventually(t, "salt web1 test.ping")
	sh(t, "salt-key -yr web1 --include-all; salt-key -ya web1 --include-all; systemctl stop salt-master; salt-run jobs.list_jobs")
	expect(t, "find /etc/salt/pki/master /var/cache/salt/master ! -user salt", "")
}

func TestRPMsReplaceSaltAndGiveWay(t *testing.T) {
	if box.command("command -v dnf && command -v rpmbuild").Run() != nil {
		t.Skip("the root has no dnf or rpmbuild")
	}
	const (
		install = "dnf -qy --noplugins --releasever=1 --disablerepo='*' install --allowerasing "
		salt    = "/srv/salt-rpms/noarch/*.rpm"
		units   = "systemctl is-enabled" + bothUnits + "; systemctl is-active" + bothUnits + "; systemctl show -P Description salt-minion"
		running = "enabled\nenabled\nactive\nactive\n"
	)
	withPackages(t)
	t.Cleanup(func() { sh(t, "rpm -qa 'salt*' 'brine*' | xargs -r rpm -e") })
	sh(t, "sh /srv/make-salt-rpms; "+install+salt+"; "+configure+"; echo '# mine' >>/etc/salt/minion; systemctl enable --now"+bothUnits)
	configs := sh(t, "cat /etc/salt/master /etc/salt/minion")

	sh(t, install+"/srv/brine/master.rpm /srv/brine/minion.rpm")
	expect(t, units, running+"Salt minion (Brine)")
	expect(t, "cat /etc/salt/master /etc/salt/minion", configs)
	eventually(t, "salt web1 test.ping")
	kept := sh(t, fingerprint)
	sh(t, "rpm -e salt")
	expect(t, fingerprint, kept)

	sh(t, install+salt)
	expect(t, units, running+"Python")
	expect(t, fingerprint, kept)
}
