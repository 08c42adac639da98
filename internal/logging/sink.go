package logging

import (
	"fmt"
	"log/slog"
	"log/syslog"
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
	priority := syslog.LOG_USER
	if socket, facility, ok := strings.Cut(address, "/LOG_"); ok {
		var local syslog.Priority
		if _, err := fmt.Sscanf(facility, "LOCAL%1d", &local); err == nil {
			priority = syslog.LOG_LOCAL0 + local<<3
		} else if facility == "DAEMON" {
			priority = syslog.LOG_DAEMON
		} else if facility != "USER" {
			return nil, fmt.Errorf("log_file %s: syslog facility LOG_%s is not supported", name, facility)
		}
		address = socket
	}
	if network == "file" {
		network = "unixgram"
	}
	return syslogSink(sync.OnceValues(func() (*syslog.Writer, error) {
		return syslog.Dial(network, address, priority, filepath.Base(os.Args[0]))
	})), nil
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

type syslogSink func() (*syslog.Writer, error)

func (dial syslogSink) write(_ time.Time, level slog.Level, text string) error {
	w, err := dial()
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
