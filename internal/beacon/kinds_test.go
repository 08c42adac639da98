package beacon

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/host/initsys"
	"brine/internal/host/netif"
	"brine/internal/host/procfs"
	"brine/internal/value"
)

type fakeInit struct {
	initsys.Manager
	status  atomic.Int64
	signals chan string
}

func (f *fakeInit) Status(context.Context, string) (initsys.Status, error) {
	return initsys.Status(f.status.Load()), nil
}

func (f *fakeInit) Watch(ctx context.Context, _ []string, changed func(string)) error {
	for {
		select {
		case name := <-f.signals:
			changed(name)
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *fakeInit) announce(status initsys.Status) {
	f.status.Store(int64(status))
	f.signals <- "web"
}

const (
	webUp   = "service/web {'web': {'running': True}, 'service_name': 'web'}"
	webDown = "service/web {'web': {'running': False}, 'service_name': 'web'}"
)

func watchService(t *testing.T, options string) (*rig, *fakeInit) {
	manager := &fakeInit{signals: make(chan string)}
	manager.status.Store(int64(initsys.Up))
	return start(t, "service: [interval: 60, services: {web: {"+options+"}}]", Service(manager)), manager
}

func TestServiceTellsDeathFromRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, manager := watchService(t, "onchange_only: true")
		r.after(0, webUp)
		manager.announce(initsys.Changing)
		r.after(2 * time.Minute)
		manager.announce(initsys.Up)
		r.after(time.Second)
		manager.announce(initsys.Down)
		r.after(0, webDown)
		manager.status.Store(int64(initsys.Up)) // a lost signal
		r.after(time.Minute, webUp)
	})
}

func TestServiceDelayAndState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, manager := watchService(t, "onchangeonly: true, delay: 5, is_running_state: false")
		for range 2 {
			r.after(10 * time.Second)
			manager.announce(initsys.Down)
			r.after(4 * time.Second)
			r.after(time.Second, webDown)
			manager.announce(initsys.Up)
		}
	})
}

func TestLoadOnChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loads := []float64{1, 3, 4, 1, 0.1}
		r := start(t, "load: [averages: {1m: [0.5, 2]}, onchangeonly: true]", loadKind(func() (next [3]float64, _ error) {
			next[0], loads = loads[0], loads[1:]
			return next, nil
		}))
		r.after(4*time.Second, "load/ {'1m': 3.0, '5m': 0.0, '15m': 0.0}", "load/ {'1m': 0.1, '5m': 0.0, '15m': 0.0}")
	})
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

func TestLogFollowsRotationAndWholeLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "app.log")
		line := func(raw string) string { return "log/bad {'match': 'yes', 'raw': '" + raw + "', 'error': ''}" }
		appendTo(t, path, "E old\n")
		r := start(t, "log: [file: "+path+", tags: {bad: {regex: 'E .*'}}]", Log())
		appendTo(t, path, "fine E no\nE ha")
		r.after(time.Second)
		appendTo(t, path, "lf\r\n")
		must(t, os.Rename(path, path+".1"))
		appendTo(t, path, "E é\n")
		r.after(time.Second, line("E half"), line("E é"))
		must(t, os.WriteFile(path, []byte("E emptied, and longer than before\n"), 0o600))
		r.after(time.Second, line("E emptied, and longer than before"))
		appendTo(t, path, strings.Repeat("x", 3*longestRecord)+"\nE next\n")
		r.after(time.Second, line("E next"))
	})
}

func TestLogins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "wtmp")
		record := func(kind uint16, name string) {
			raw := make([]byte, procfs.LoginSize())
			binary.NativeEndian.PutUint16(raw, kind)
			copy(raw[8:], "pts/1")
			copy(raw[44:], name)
			appendTo(t, path, string(raw))
		}
		appendTo(t, path, "")
		r := start(t, "wtmp: [users: {ann: {}, bob: {time_range: {start: 1990-01-01, end: 1990-01-02}}}]", Wtmp(path))
		record(7, "bob")
		record(7, "eve")
		record(7, "ann")
		record(8, "")
		const event = "wtmp/ {'type': %d, 'PID': 0, 'line': 'pts/1', 'inittab': '', 'user': 'ann', 'hostname': '', " +
			"'exit_status': 0, 'session': 0, 'time': 0, 'addr': 0, 'action': '%s'}"
		r.after(time.Second, fmt.Sprintf(event, 7, "login"), fmt.Sprintf(event, 8, "logout"))
	})
}

type fakeFunctions struct {
	results sync.Map
}

func (f *fakeFunctions) Has(name string) bool { return name != "no.such" }

func (f *fakeFunctions) Call(_ context.Context, name string, _ []any, _ *value.Dict) (any, error) {
	result, _ := f.results.Load(name)
	return result, nil
}

func TestBeaconsThatCallFunctions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		funcs := new(fakeFunctions)
		funcs.results.Store("test.echo", "hi")
		funcs.results.Store("pkg.version", "1.0")
		funcs.results.Store("status.loadavg", value.DictOf("1-min", 1, "5-min", 2))
		r := start(t, `
pkg: [pkgs: [vim]]
status: [loadavg: [5-min], run_once: true]
salt_monitor: [salt_fun: [test.false, test.echo: {args: [hi]}], run_once: true]`, Builtin(nil, funcs)...)
		r.after(0, "salt_monitor/ {'salt_fun': 'test.echo', 'ret': 'hi', 'args': ['hi']}",
			"status/2000-01-01T00:00:00.000001 {'data': {'loadavg': {'5-min': 2}}}")
		funcs.results.Store("pkg.latest_version", "2.0")
		r.after(3*time.Second, "pkg/ {'pkg': 'vim', 'version': '2.0', 'status': 'upgrade'}")
	})
}

func TestNetworkSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var polls uint32
		r := start(t, "network_settings: [interfaces: {'eth\\d': {flags: {onvalue: 3}}}]", networkSettingsKind(func() ([]netif.Interface, error) {
			polls++
			return []netif.Interface{{Name: "eth0", Flags: polls}, {Name: "lo", Flags: polls}}, nil
		}))
		r.after(5*time.Second, "network_settings/eth0 {'interface': 'eth0', 'change': {'flags': 3}}")
	})
}

func TestMachineBeacons(t *testing.T) {
	own := procfs.Process(os.Getpid()).Name()
	r := start(t, `
memusage: [percent: 0%, run_once: true]
swapusage: [percent: 101, run_once: true]
diskusage: [/: 0%, enable: true]
network_info: [interfaces: {lo: {type: greater, errin: -1}}, run_once: true]
ps: [processes: {`+own+`: running, no-such: stopped, nor-this: running}, run_once: true]`, Builtin(nil, nil)...)
	r.await("memusage/ {'memusage': ", "'mount': '/'}", "{'interface': 'lo', 'network_info': {'bytes_sent'", "'Running'}", "{'no-such': 'Stopped'}")
	if warning := r.Statuses()["diskusage"].Warning; warning != "enable: unknown option" {
		t.Errorf("the warning is %q", warning)
	}
	if all := strings.Join(r.take(), "\n"); strings.Contains(all, "swapusage") || strings.Contains(all, "nor-this") {
		t.Errorf("unwanted events in %s", all)
	}
}

func TestCertInfo(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(7), Subject: pkix.Name{CommonName: "web"}, DNSNames: []string{"a", "b"},
		NotAfter: time.Now().Add(10*24*time.Hour + time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	path := filepath.Join(t.TempDir(), "cert.pem")
	appendTo(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	r := start(t, "{cert_info: [files: ["+path+"]], early: [beacon_module: cert_info, files: ["+path+": {notify_days: 9}]]}", CertInfo())
	r.await(`'subject': 'CN="web"'`, "'serial_number': 7, 'signature_algorithm': 'ED25519'", "'ext_data': 'DNS:a, DNS:b'}], 'has_expired': False")
	if events := r.Statuses()["early"].Events; events != 0 {
		t.Errorf("%d events before notify_days", events)
	}
}

func TestJournaldFollowsJournalctl(t *testing.T) {
	dir := t.TempDir()
	const script = `#!/bin/sh
echo '{"SYSLOG_IDENTIFIER": "cron", "PRIORITY": "6"}'
echo '{"SYSLOG_IDENTIFIER": "sshd", "PRIORITY": "6", "MESSAGE": [104, 105]}'
exec sleep 60
`
	must(t, os.WriteFile(filepath.Join(dir, "journalctl"), []byte(script), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	r := start(t, "journald: [services: {ssh: {SYSLOG_IDENTIFIER: sshd, PRIORITY: 6}}]", Journald())
	r.sees("journald/ssh {'SYSLOG_IDENTIFIER': 'sshd', 'PRIORITY': 6, 'MESSAGE': 'hi'}")
}

func TestFailedLogins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "btmp")
		record := func(name string) string {
			raw := make([]byte, procfs.LoginSize())
			binary.NativeEndian.PutUint16(raw, 6)
			binary.NativeEndian.PutUint32(raw[4:], 4242)
			copy(raw[8:], "ssh:notty")
			copy(raw[44:76], name)
			copy(raw[76:], "192.0.2.7")
			return string(raw)
		}
		event := func(beacon, name string) string {
			return beacon + "/ {'type': 6, 'PID': 4242, 'line': 'ssh:notty', 'inittab': '', 'user': '" + name + "', 'hostname': '192.0.2.7', " +
				"'exit_status': 0, 'session': 0, 'time': 0, 'addr': 0}"
		}
		appendTo(t, path, record("earlier"))
		r := start(t, "btmp: []\nroot: [beacon_module: btmp, users: {root: }]", Btmp(path))
		long := strings.Repeat("a", 32)
		appendTo(t, path, record("\xff\xfe")+record(long)+record("root")[:100])
		r.after(time.Second, event("btmp", "\uFFFD"), event("btmp", long))
		appendTo(t, path, record("root")[100:])
		r.after(time.Second, event("btmp", "root"), event("root", "root"))
	})
}

func TestLinesWrittenJustAfterARotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "log")
		appendTo(t, path, "old\n")
		r := start(t, "log: [file: "+path+", tags: {any: {regex: .}}]", Log())
		must(t, os.Rename(path, path+".1"))
		appendTo(t, path, "")
		r.after(2 * time.Second)
		appendTo(t, path+".1", "late\n")
		appendTo(t, path, "new\n")
		r.after(time.Second, "log/any {'match': 'yes', 'raw': 'late', 'error': ''}", "log/any {'match': 'yes', 'raw': 'new', 'error': ''}")
	})
}

func TestAWatchedServiceIsPolledAsABackstop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		manager := &fakeInit{signals: make(chan string)}
		r := start(t, "service: [services: {web: {onchangeonly: true, emitatstartup: false}}]", Service(manager))
		manager.announce(initsys.Up)
		r.after(0, webUp)
		manager.status.Store(int64(initsys.Down))
		r.after(backstop - time.Second)
		r.after(2*time.Second, webDown)
	})
}
