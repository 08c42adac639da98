// Package logging writes slog records as Salt's log lines, to the console and to a file or syslog.
package logging

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// LevelCritical is Salt's level above error.
const LevelCritical = slog.LevelError + 4

const levelQuiet = slog.Level(math.MaxInt)

// Options says what is logged where.
type Options struct {
	// Console gets the records at Level and above; nil means standard error.
	Console io.Writer
	Level   string
	// File is a path or a syslog URL (file://, udp://, tcp://); empty means none.
	File string
	// FileLevel defaults to Level.
	FileLevel string
}

// New returns a logger. The file is opened at the first record, and again after it is rotated.
func New(o Options) (*slog.Logger, error) {
	h := &handler{console: o.Console, fileLevel: levelQuiet}
	if h.console == nil {
		h.console = os.Stderr
	}
	var err error
	if h.consoleLevel, err = ParseLevel(cmp.Or(o.Level, "warning")); err != nil || o.File == "" {
		return slog.New(h), err
	}
	if h.fileLevel, err = ParseLevel(cmp.Or(o.FileLevel, o.Level, "warning")); err != nil {
		return nil, err
	}
	h.file, err = openSink(o.File)
	return slog.New(h), err
}

// ParseLevel reads one of Salt's level names.
func ParseLevel(name string) (slog.Level, error) {
	switch strings.ToLower(name) {
	case "all", "garbage", "trace", "debug":
		return slog.LevelDebug, nil
	case "profile", "info":
		return slog.LevelInfo, nil
	case "warning", "warn":
		return slog.LevelWarn, nil
	case "error":
		return slog.LevelError, nil
	case "critical":
		return LevelCritical, nil
	case "quiet":
		return levelQuiet, nil
	}
	return 0, fmt.Errorf("log level %q is not one of all, garbage, trace, debug, profile, info, warning, error, critical, quiet", name)
}

func levelName(level slog.Level) string {
	switch level {
	case slog.LevelWarn:
		return "WARNING"
	case LevelCritical:
		return "CRITICAL"
	}
	return level.String()
}

type handler struct {
	console                 io.Writer
	file                    sink
	consoleLevel, fileLevel slog.Level
	attrs                   string
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= min(h.consoleLevel, h.fileLevel)
}

func (h *handler) Handle(_ context.Context, r slog.Record) (err error) {
	text := r.Message + h.attrs
	r.Attrs(func(attr slog.Attr) bool {
		text += format(attr)
		return true
	})
	if r.Level >= h.consoleLevel {
		_, err = fmt.Fprintf(h.console, "[%-8s] %s\n", levelName(r.Level), text)
	}
	if r.Level >= h.fileLevel {
		err = h.file.write(r.Time, r.Level, text)
	}
	return err
}

// format quotes a value that needs it, so that a peer's text cannot forge a line.
func format(attr slog.Attr) string {
	text := attr.Value.Resolve().String()
	if strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		text = strconv.Quote(text)
	}
	return " " + attr.Key + "=" + text
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	for _, attr := range attrs {
		with.attrs += format(attr)
	}
	return &with
}

// WithGroup is a no-op: Salt's lines are flat.
func (h *handler) WithGroup(string) slog.Handler { return h }
