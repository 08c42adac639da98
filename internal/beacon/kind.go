package beacon

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/layered"
	"brine/internal/value"
)

// Kind is a type of beacon, such as service or inotify.
type Kind struct {
	Name string
	// Prepare checks a beacon's own options and starts nothing.
	Prepare func(options *value.Dict) (Prepared, error)
}

// Prepared is a beacon that is ready to run.
type Prepared struct {
	// Run works until ctx ends. After an error it is run again; a nil return
	// before then means that the beacon has finished.
	Run func(ctx context.Context, out *Sink) error
	// Warning names an option that has no effect.
	Warning string
}

// rule is a check of the options as written, with Salt's message.
type rule func(options *value.Dict) error

// Def declares a kind whose options bind to the struct C. If *C has a method
// Validate() error, it is called after that; a method Ignored() []string names
// keys that it collected and has no use for.
func Def[C any](name string, run func(context.Context, C, *Sink) error, rules ...rule) Kind {
	return Kind{Name: name, Prepare: func(options *value.Dict) (Prepared, error) {
		for _, check := range rules {
			if err := check(options); err != nil {
				return Prepared{}, err
			}
		}
		var config C
		err := bind.Into(options, &config)
		if checked, ok := any(&config).(interface{ Validate() error }); ok && err == nil {
			err = checked.Validate()
		}
		if err != nil {
			return Prepared{}, invalid("Configuration for %s beacon is invalid: %v", name, err)
		}
		prepared := Prepared{Run: func(ctx context.Context, out *Sink) error { return run(ctx, config, out) }}
		if err := bind.Strict(options, new(C)); err != nil {
			prepared.Warning = err.Error()
		} else if partial, ok := any(&config).(interface{ Ignored() []string }); ok && len(partial.Ignored()) > 0 {
			prepared.Warning = strings.Join(partial.Ignored(), ", ") + ": unknown option"
		}
		return prepared, nil
	}}
}

// invalid is a complaint about a configuration, worded as a sentence like Salt's.
func invalid(format string, args ...any) error { return fmt.Errorf(format, args...) }

// has is the rule that an option is present.
func has(key, message string) rule {
	return func(options *value.Dict) error {
		if !options.Has(key) {
			return errors.New(message)
		}
		return nil
	}
}

// is is the rule that an option, if present, has the type T.
func is[T any](key, message string) rule {
	return func(options *value.Dict) error {
		if _, ok := options.Get(key).(T); !ok && options.Has(key) {
			return errors.New(message)
		}
		return nil
	}
}

// each is the rule that every entry of a mapping is a mapping that keeps the given rules.
func each(key, message string, rules ...rule) rule {
	return func(options *value.Dict) error {
		for _, item := range options.Dict(key).All() {
			entry, ok := item.(*value.Dict)
			if !ok {
				return errors.New(message)
			}
			for _, check := range rules {
				if err := check(entry); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// shortestInterval keeps a typing mistake from making a busy loop.
const shortestInterval = 10 * time.Millisecond

// settings are the options that every beacon takes.
type settings struct {
	Module        string        `salt:"beacon_module"`
	Interval      time.Duration `salt:"interval"`
	RunOnce       bool          `salt:"run_once"`
	PauseForState bool          `salt:"disable_during_state_run"`
	Enabled       any           `salt:"enabled"`
	Own           *value.Dict   `salt:",kwargs"`
}

// Flatten joins the one-key mappings in which a beacon's options are written.
// It reports whether config has that form.
func Flatten(config any) (*value.Dict, bool) {
	items, ok := config.(*value.List)
	options := value.NewDict(items.Len())
	for _, item := range items.Items() {
		entry, isDict := item.(*value.Dict)
		ok = ok && isDict
		options.Update(entry)
	}
	return options, ok
}

// IsEnabled reports whether a beacon's configuration lets it run.
func IsEnabled(config any) bool {
	options, _ := Flatten(config)
	return layered.Enabled(options)
}

// WithEnabled returns a beacon's configuration with the option enabled set.
func WithEnabled(config any, enabled bool) any {
	items, ok := value.Clone(config).(*value.List)
	if !ok {
		return config
	}
	found := false
	for _, item := range items.Items() {
		if entry, ok := item.(*value.Dict); ok && entry.Has("enabled") {
			entry.Set("enabled", enabled)
			found = true
		}
	}
	if !found {
		items.Append(value.DictOf("enabled", enabled))
	}
	return items
}

func readSettings(name string, config any) (settings, error) {
	options, isList := Flatten(config)
	for key := range options.Named() {
		if strings.HasPrefix(key, "_") {
			options.Delete(key)
		}
	}
	var s settings
	err := bind.Into(options, &s)
	if s.Module == "" {
		s.Module = name
	}
	switch {
	case !isList:
		return s, invalid("Configuration for %s beacon must be a list.", s.Module)
	case err != nil:
		return s, invalid("Configuration for %s beacon is invalid: %v", s.Module, err)
	case s.Interval != 0 && s.Interval < shortestInterval:
		return s, invalid("Configuration for %s beacon is invalid: interval: must be at least %v", s.Module, shortestInterval)
	}
	return s, nil
}

// Same reports whether two configurations describe the same beacon, whatever the order of their options.
func Same(a, b any) bool {
	return IsEnabled(a) == IsEnabled(b) && value.Equal(identity(a), identity(b))
}
