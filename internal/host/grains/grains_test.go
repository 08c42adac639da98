package grains

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/host/procfs"
	"brine/internal/value"
)

type fakeResolver struct{ delay time.Duration }

func (r fakeResolver) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(r.delay):
	}
	return ctx.Err()
}

func (r fakeResolver) LookupCNAME(ctx context.Context, _ string) (string, error) {
	return "web1.example.com.", r.wait(ctx)
}

func (r fakeResolver) LookupNetIP(ctx context.Context, _, _ string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("::ffff:192.0.2.7"), netip.MustParseAddr("2001:db8::7")}, r.wait(ctx)
}

func (r fakeResolver) LookupAddr(ctx context.Context, _ string) ([]string, error) {
	return nil, r.wait(ctx)
}

func collectFrom(t *testing.T, files map[string]string) *value.Dict {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(root+name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(root+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Collect(t.Context(), Options{ID: "web1", Root: procfs.Root(root), Resolver: fakeResolver{}})
}

func expect(t *testing.T, grains *value.Dict, want string, names ...string) {
	t.Helper()
	got := value.NewList(len(names))
	for _, name := range names {
		got.Append(grains.Get(name))
	}
	if got.String() != want {
		t.Errorf("%v:\n got %s\nwant %s", names, got, want)
	}
}

func TestDistributions(t *testing.T) {
	for _, c := range []struct{ release, lsb, want string }{
		{"NAME=\"Debian GNU/Linux\"\nVERSION_ID=\"12\"\nVERSION_CODENAME=bookworm\nID=debian", "",
			"['Debian', 'Debian', '12', 'bookworm', 'Debian-12', 12]"},
		{"NAME=\"Ubuntu\"\nVERSION_ID=\"24.04\"\nID=ubuntu\nID_LIKE=debian", "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\nDISTRIB_CODENAME=noble",
			"['Ubuntu', 'Debian', '24.04', 'noble', 'Ubuntu-24.04', 24]"},
		{"NAME=\"Rocky Linux\"\nVERSION=\"9.3 (Blue Onyx)\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.3\"", "",
			"['Rocky', 'RedHat', '9.3', 'Blue Onyx', 'Rocky Linux-9', 9]"},
		{"NAME=\"Red Hat Enterprise Linux\"\nVERSION=\"9.4 (Plow)\"\nVERSION_ID=\"9.4\"\nPRETTY_NAME=\"Red Hat Enterprise Linux 9.4 (Plow)\"", "",
			"['RedHat', 'RedHat', '9.4', 'Plow', 'Red Hat Enterprise Linux-9', 9]"},
		{"NAME=\"openSUSE Leap\"\nVERSION_ID=\"15.5\"\nPRETTY_NAME=\"openSUSE Leap 15.5\"\nCPE_NAME=\"cpe:/o:opensuse:leap:15.5\"", "",
			"['SUSE', 'Suse', '15.5', 'openSUSE Leap 15.5', 'Leap-15', 15]"},
		{"NAME=\"Amazon Linux\"\r\nVERSION_ID=\"2023\"\r\nPRETTY_NAME=\"Amazon Linux 2023\"\r\n", "",
			"['Amazon', 'RedHat', '2023', 'Amazon Linux 2023', 'Amazon Linux-2023', 2023]"},
		{"", "", "['Linux', 'Linux', '', '', None, None]"},
	} {
		grains := collectFrom(t, map[string]string{"/etc/os-release": c.release, "/etc/lsb-release": c.lsb})
		expect(t, grains, c.want, "os", "os_family", "osrelease", "oscodename", "osfinger", "osmajorrelease")
	}
}

func TestMachine(t *testing.T) {
	grains := collectFrom(t, map[string]string{
		"/proc/cpuinfo":                   "processor : 0\nmodel name : Fast\nflags : fpu\n\nprocessor : 1\n",
		"/proc/meminfo":                   "MemTotal:  2097152 kB\nSwapTotal: 1024 kB\n",
		"/proc/cmdline":                   `root=UUID=1 quiet x="a b"`,
		"/sys/class/dmi/id/sys_vendor":    "QEMU\n",
		"/sys/block/sda/queue/rotational": "0\n",
		"/run/systemd/system/x":           "",
		"/etc/resolv.conf":                "nameserver 192.0.2.53 # ours\nnameserver ::1\nsearch a b\n",
		"/usr/lib64/systemd/libsystemd-shared-255.4-1.fc40.so": "",
	})
	expect(t, grains, "[2, 'Fast', 2048, 1, 'kvm', ['sda'], 'systemd', {'version': '255', 'features': ''}]",
		"num_cpus", "cpu_model", "mem_total", "swap_total", "virtual", "ssds", "init", "systemd")
	expect(t, grains, "[[('root', 'UUID=1'), ('quiet', None), ('x', 'a b')], 1826842219]", "kernelparams", "server_id")
	expect(t, grains, "['web1', 'example.com', ['192.0.2.7'], ['2001:db8::7']]", "host", "domain", "fqdn_ip4", "fqdn_ip6")
	expect(t, grains.Dict("dns"), "[['192.0.2.53', '::1'], ['::1'], ['a', 'b']]", "nameservers", "ip6_nameservers", "search")
	if !grains.List("ipv4").Contains("127.0.0.1") {
		t.Errorf("ipv4 lacks loopback: %v", grains.Get("ipv4"))
	}
}

func TestSilentDNSCostsOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		grains := Collect(t.Context(), Options{FQDNs: true, Resolver: fakeResolver{delay: time.Hour}})
		if took := time.Since(start); took != lookupTimeout || grains.Text("fqdn") != grains.Text("nodename") {
			t.Errorf("took %v, fqdn %q", took, grains.Text("fqdn"))
		}
		const pastADeadServer = 5 * time.Second
		expect(t, Collect(t.Context(), Options{Resolver: fakeResolver{pastADeadServer}}), "['web1.example.com', ['192.0.2.7']]", "fqdn", "fqdn_ip4")
	})
}

func BenchmarkCollect(b *testing.B) {
	for b.Loop() {
		Collect(b.Context(), Options{Resolver: fakeResolver{}})
	}
}
