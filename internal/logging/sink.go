package logging

import (
	"fmt"
	"log/slog"
	"log/syslog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

type sink interface {
	write(at time.Time, level slog.Level, text string) error
}

func openSink(name string) (sink, error) {
	network, address, isURL := strings.Cut(name, "://")
	if !isURL {
		return fileSink(name), nil
	}
	address, facility, named := strings.Cut(address, "/LOG_")
	priority, known := facilities()[facility]
	if !named {
		priority = syslog.LOG_USER
	} else if !known {
		return nil, fmt.Errorf("log_file %s: LOG_%s is no syslog facility", name, facility)
	}
	if network == "file" {
		network = "unixgram"
	} else if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":514"
	}
	return &syslogSink{dial: func() (*syslog.Writer, error) {
		return syslog.Dial(network, address, priority, filepath.Base(os.Args[0]))
	}}, nil
}

func facilities() map[string]syslog.Priority {
	all := map[string]syslog.Priority{}
	for code, name := range strings.Fields("KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP NTP SECURITY CONSOLE SOLCRON " +
		"LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7") {
		all[name] = syslog.Priority(code << 3)
	}
	return all
}

// fileSink opens its file for each record, which costs little at Salt's log
// levels and needs no signal when the file is rotated.
type fileSink string

func (path fileSink) write(at time.Time, level slog.Level, text string) error {
	if err := os.MkdirAll(filepath.Dir(string(path)), 0o750); err != nil {
		return err
	}
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintf(file, "%s [%-17s][%-8s][%d] %s\n",
		at.Format("2006-01-02 15:04:05,000"), filepath.Base(os.Args[0]), levelName(level), os.Getpid(), text)
	return err
}

// syslogSink dials until it has a writer, since syslog may start after the daemon. A writer reconnects by itself.
type syslogSink struct {
	dial func() (*syslog.Writer, error)

	mu     sync.Mutex
	writer *syslog.Writer
}

func (s *syslogSink) connected() (_ *syslog.Writer, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		s.writer, err = s.dial()
	}
	return s.writer, err
}

func (s *syslogSink) write(_ time.Time, level slog.Level, text string) error {
	w, err := s.connected()
	switch {
	case err != nil:
		return err
	case level >= slog.LevelError:
		return w.Err(text)
	case level >= slog.LevelWarn:
		return w.Warning(text)
	case level >= slog.LevelInfo:
		return w.Info(text)
	}
	return w.Debug(text)
}
