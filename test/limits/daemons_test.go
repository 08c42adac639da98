//go:build limits

package limits

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"brine/internal/host/procfs"
	"brine/test/harness"
)

func startFleet(t *testing.T, lab *harness.Lab) {
	t.Helper()
	must(t, lab.StartMaster())
	must(t, lab.Join("web1"))
}

func ask(lab *harness.Lab, args ...string) string {
	output, _ := lab.Command(harness.Master, "salt", append([]string{"-t", "120", "web1"}, args...)...).CombinedOutput()
	return string(output)
}

func TestASiteProgramThatHangsIsKilledWithItsChildren(t *testing.T) {
	t.Parallel()
	for kind, report := range map[string]func(*harness.Lab) string{
		"modules": func(lab *harness.Lab) string { return ask(lab, "saltutil.sync_modules") },
		"grains": func(lab *harness.Lab) string {
			ask(lab, "saltutil.sync_grains")
			log, _ := os.ReadFile(lab.Path("web1.log"))
			return string(log)
		},
		"beacons": func(lab *harness.Lab) string {
			ask(lab, "saltutil.sync_beacons")
			return ask(lab, "beacons.status")
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			lab := newLab(t, map[string]string{"web1/minion.d/b.conf": "beacons: {stuck: [interval: 3600]}"})
			program := "srv/salt/_" + kind + "/stuck"
			must(t, lab.Write(program, "#!/bin/sh\nsleep 300 &\necho $! >>"+lab.Path("children")+"\nwait\n"))
			must(t, os.Chmod(lab.Path(program), 0o755))
			startFleet(t, lab)
			var said string
			if harness.Until("", func() bool {
				said = report(lab)
				return strings.Contains(said, "stuck did not answer within 30s")
			}) != nil {
				t.Fatalf("no word of the limit in: %s", said)
			}
			children, err := os.ReadFile(lab.Path("children"))
			must(t, err)
			child := procfs.Process(procfs.Int(strings.Fields(string(children))[0]))
			must(t, harness.Until("the program's child to end", func() bool { return child.Argv() == nil }))
			expect(t, lab.Command(harness.Master, "salt", "web1", "test.ping"), "True")
		})
	}
}

func TestAReturnThatIsTooLargeBecomesAnError(t *testing.T) {
	lab := newLab(t, map[string]string{"257M": strings.Repeat("a line of text.\n", 257<<16)})
	startFleet(t, lab)
	cmd := lab.Command(harness.Master, "salt", "web1", "file.read", lab.Path("257M"))
	if expect(t, cmd, "web1", "above the limit"); cmd.ProcessState.Success() {
		t.Error("salt reported success")
	}
	expect(t, lab.Command(harness.Master, "salt", "web1", "test.ping"), "True")
}

func TestAFullInotifyBatchGoesOutEarly(t *testing.T) {
	const batch = 10_000
	lab := newLab(t, map[string]string{"watched/keep": ""})
	must(t, lab.Write("web1/minion.d/b.conf", "beacons: {inotify: [files: {"+lab.Path("watched")+": {mask: [create]}}, interval: 3600]}"))
	startFleet(t, lab)
	var dir syscall.Stat_t
	must(t, syscall.Stat(lab.Path("watched"), &dir))
	must(t, harness.Until("the beacon to watch", func() bool {
		return slices.ContainsFunc(procfs.Root("").Glob(procfs.Process(lab.PID("web1")).Path("fdinfo/*")), func(path string) bool {
			return strings.Contains(procfs.Root("").Text(path), fmt.Sprintf(" ino:%x ", dir.Ino))
		})
	}))
	for i := range batch + 5 {
		must(t, os.Link(lab.Path("watched/keep"), lab.Path("watched", strconv.Itoa(i))))
	}
	arrived := func() int { return lab.Count("^salt/beacon/web1/inotify/") }
	must(t, harness.Until("the batch", func() bool { return arrived() >= batch }))
	// This event follows in the spool whatever the beacon has sent.
	ask(lab, "event.send", "after")
	must(t, harness.Until("the later event", func() bool { return lab.Count("^after\t") > 0 }))
	if got := arrived(); got != batch {
		t.Errorf("%d events arrived, want %d: the rest belong to the next batch", got, batch)
	}
}

// dialSpare connects to the lab's spare port once something listens there, and sends text.
func dialSpare(t *testing.T, lab *harness.Lab, text string) (conn net.Conn) {
	t.Helper()
	must(t, harness.Until("the port to open", func() bool {
		var err error
		conn, err = net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(lab.SparePort))
		return err == nil
	}))
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err := io.WriteString(conn, text)
	must(t, err)
	return conn
}

func expectStatus(t *testing.T, conn net.Conn, want int) {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	_, err = io.Copy(io.Discard, reply.Body)
	if must(t, errors.Join(err, reply.Body.Close())); reply.StatusCode != want {
		t.Fatalf("status %d, want %d", reply.StatusCode, want)
	}
}

func TestTheSeventeenthScraperWaitsForAnIdleOneToBeClosed(t *testing.T) {
	t.Parallel()
	const scrape = "GET /metrics HTTP/1.1\r\nHost: lab\r\n\r\n"
	lab := newLab(t, nil)
	must(t, lab.Write("master/master.d/m.conf", fmt.Sprintf("metrics_interface: 127.0.0.1\nmetrics_port: %d", lab.SparePort)))
	must(t, lab.StartMaster())
	began := time.Now()
	var idle []net.Conn
	for range 16 {
		conn := dialSpare(t, lab, scrape)
		expectStatus(t, conn, http.StatusOK)
		idle = append(idle, conn)
	}
	expectStatus(t, dialSpare(t, lab, scrape), http.StatusOK)
	if waited := time.Since(began); waited < 10*time.Second {
		t.Errorf("it was served after %v, while 16 others were open", waited)
	}
	for _, conn := range idle {
		_, err := io.ReadAll(conn)
		must(t, err)
	}
}

func TestTheAPIClosesAConnectionWhoseHeadersNeverEnd(t *testing.T) {
	t.Parallel()
	const start = "GET / HTTP/1.1\r\nHost: lab\r\n"
	lab := newLab(t, nil)
	must(t, lab.Write("master/master.d/a.conf", fmt.Sprintf("rest_cherrypy: {host: 127.0.0.1, port: %d, disable_ssl: True}", lab.SparePort)))
	must(t, lab.StartMaster())
	must(t, lab.Spawn("api", lab.Command(harness.Master, "salt-api")))
	began := time.Now()
	silent, slow := dialSpare(t, lab, ""), dialSpare(t, lab, start)
	go func() {
		for range time.Tick(time.Second) {
			if _, err := io.WriteString(slow, "More: soon\r\n"); err != nil {
				return
			}
		}
	}()
	expectStatus(t, dialSpare(t, lab, start+"\r\n"), http.StatusOK)
	expectStatus(t, dialSpare(t, lab, start+"Long: "+strings.Repeat("x", 72<<10)+"\r\n\r\n"), http.StatusRequestHeaderFieldsTooLarge)
	for _, conn := range []net.Conn{slow, silent} {
		// A header that crosses the closing makes it a reset.
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the connection stayed open")
		}
		if waited := time.Since(began); waited < 10*time.Second {
			t.Errorf("the connection was closed after only %v", waited)
		}
	}
}
