package logging

import (
	"io"
	"net"
	"strings"
	"testing"
)

func TestSyslogMayStartLate(t *testing.T) {
	t.Chdir(t.TempDir())
	log, err := New(Options{Console: io.Discard, File: "file://syslog/LOG_AUTH"})
	if err != nil {
		t.Fatal(err)
	}
	log.Error("early")
	socket, err := net.ListenPacket("unixgram", "syslog")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	log.Error("late")
	packet := make([]byte, 1024)
	size, _, err := socket.ReadFrom(packet)
	if line := string(packet[:size]); err != nil || !strings.HasPrefix(line, "<35>") || !strings.HasSuffix(line, ": late\n") {
		t.Errorf("got %q, %v", line, err)
	}
}
