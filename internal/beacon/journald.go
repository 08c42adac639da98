package beacon

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/host/run"
	"brine/internal/value"
)

type journaldConfig struct {
	// Services holds, under each tag, the fields that an entry must have.
	Services bind.Map[bind.Map[string]] `salt:"services"`
}

// Journald fires for each new journal entry that has the given fields. It follows journalctl.
func Journald() Kind {
	follow := func(ctx context.Context, config journaldConfig, out *Sink) error {
		if run.Which("journalctl") == "" {
			return errors.New("journalctl is not installed")
		}
		// Starting from a time, not from the end, covers the moments that journalctl takes to start.
		now := time.Now()
		since := fmt.Sprintf("--since=@%d.%06d", now.Unix(), now.Nanosecond()/1000)
		argv := append([]string{"journalctl", "--follow", "--no-tail", "--all", "--quiet", "--output=json", since}, config.matches()...)
		healthy := time.AfterFunc(journalStartup, func() { out.Report(nil) })
		defer healthy.Stop()
		following, stop := context.WithCancel(ctx)
		defer stop()
		err := run.Cmd{Argv: argv}.Lines(following, func(line string) {
			if following.Err() == nil && !out.Paused() && config.report(line, out) && out.settings.RunOnce {
				stop()
			}
		})
		if following.Err() != nil {
			return nil
		}
		return errors.Join(errors.New("journalctl ended"), err)
	}
	return Def("journald", follow,
		each("services", "Services configuration for journald beacon must be a list of dictionaries."), checkJournalFields)
}

// journalStartup is how long journalctl must last to count as working.
const journalStartup = 200 * time.Millisecond

func checkJournalFields(options *value.Dict) error {
	services := options.Dict("services")
	if services.Len() == 0 {
		return invalid("Configuration for journald beacon requires services.")
	}
	for tag := range services.All() {
		for field := range services.Dict(tag).Named() {
			if field == "" || strings.Trim(field, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
				return invalid("Configuration for journald beacon is invalid: %q is no journal field; they are in capitals", field)
			}
		}
	}
	return nil
}

// matches lets the journal's indexes do the filtering.
func (c journaldConfig) matches() []string {
	var words []string
	for _, fields := range c.Services.All() {
		if len(fields) == 0 {
			return nil
		}
		words = append(words, "+")
		for field, want := range fields.All() {
			words = append(words, field+"="+want)
		}
	}
	return words[1:]
}

func (c journaldConfig) report(line string, out *Sink) (emitted bool) {
	loaded, _ := codec.LoadJSON(line) // anything but an entry is a notice of journalctl's
	entry, ok := loaded.(*value.Dict)
	if !ok {
		return false
	}
	for tag, fields := range c.Services.All() {
		matches := true
		for field, want := range fields.All() {
			matches = matches && journalText(entry.Get(field)) == want
		}
		if matches {
			out.Emit(tag, journalEvent(entry))
			emitted = true
		}
	}
	return emitted
}

// journalText undoes journalctl's writing of unprintable text as a list of bytes.
func journalText(field any) any {
	var codes []uint16
	if _, isList := field.(*value.List); !isList || bind.Into(field, &codes) != nil {
		return field
	}
	text := make([]byte, len(codes))
	for i, code := range codes {
		text[i] = byte(code)
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// journalEvent gives numbers the type that they have in python-systemd, so that reactions can compare them.
func journalEvent(entry *value.Dict) *value.Dict {
	data := value.NewDict(entry.Len() + 1)
	for field, item := range entry.Named() {
		data.Set(field, journalText(item))
		switch field {
		case "PRIORITY", "LEADER", "SESSION_ID", "_UID", "_GID", "_PID", "SYSLOG_FACILITY", "SYSLOG_PID", "_AUDIT_SESSION",
			"_AUDIT_LOGINUID", "_SYSTEMD_SESSION", "_SYSTEMD_OWNER_UID", "CODE_LINE", "ERRNO", "EXIT_STATUS",
			"COREDUMP_PID", "COREDUMP_UID", "COREDUMP_GID", "COREDUMP_SESSION", "COREDUMP_SIGNAL":
			if number, err := strconv.ParseInt(value.Str(item), 10, 64); err == nil {
				data.Set(field, number)
			}
		}
	}
	return data
}
