package beacon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"brine/internal/bind"
	"brine/internal/host/initsys"
	"brine/internal/value"
)

const (
	// settleCheck is how soon a service that is starting or stopping is looked at again.
	settleCheck = 200 * time.Millisecond
	// rewatchAfter is the pause before a lost connection to the init system is made again.
	rewatchAfter = 5 * time.Second
	// backstop is how often a service is polled while the init system announces its changes.
	backstop = 5 * time.Second
)

type serviceConfig struct {
	Services bind.Map[serviceOptions] `salt:"services"`
}

type serviceOptions struct {
	OnChangeOnly  bool          `salt:"onchangeonly,alias=onchange_only"`
	EmitAtStartup bool          `salt:"emitatstartup" default:"True"`
	Delay         time.Duration `salt:"delay"`
	// PIDFile is a file that the service removes when it stops cleanly.
	PIDFile  string `salt:"uncleanshutdown"`
	OnlyWhen *bool  `salt:"is_running_state"`
}

// Service reports whether services run.
func Service(manager initsys.Manager) Kind {
	run := func(ctx context.Context, config serviceConfig, out *Sink) error {
		beacon := serviceBeacon{manager: manager, out: out, watching: new(atomic.Bool)}
		for name, options := range config.Services.All() {
			beacon.services = append(beacon.services, &watchedService{name: name, serviceOptions: options})
		}
		return beacon.run(ctx)
	}
	return Def("service", run,
		has("services", "Configuration for service beacon requires services."),
		is[*value.Dict]("services", "Services configuration item for service beacon must be a dictionary."),
		each("services", "Configuration for service beacon must be a list of dictionaries."))
}

type serviceBeacon struct {
	manager  initsys.Manager
	out      *Sink
	services []*watchedService
	// watching is set while the init system announces changes.
	watching *atomic.Bool
}

type watchedService struct {
	serviceOptions
	name          string
	seen, running bool
	// reportAt is when the last change is to be reported, and lookAt when to
	// look again between polls. Each is zero when there is no such time.
	reportAt, lookAt time.Time
	// restUntil is when polls resume for a service that is watched.
	restUntil time.Time
	failure   error
}

func (b serviceBeacon) run(ctx context.Context) error {
	if b.out.settings.RunOnce {
		return b.out.Poll(ctx, func() error { return b.look(ctx, func(*watchedService) bool { return true }) })
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	changed := make(chan string)
	watching.Go(func() { b.watch(ctx, changed) })

	polled := func(s *watchedService) bool { return !b.watching.Load() || !time.Now().Before(s.restUntil) }
	for due, tick := polled, b.out.Tick(); ; {
		var soon <-chan time.Time
		if b.out.Paused() {
			b.out.markArmed()
			for _, service := range b.services {
				service.restUntil = time.Time{} // word of a change may be dropped meanwhile
			}
		} else {
			b.out.Report(b.look(ctx, due))
			soon = b.nextLook()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			due, tick = polled, b.out.Tick()
		case name := <-changed:
			due = func(s *watchedService) bool { return s.name == name }
		case <-soon:
			due = func(s *watchedService) bool { return !s.lookAt.IsZero() }
		}
	}
}

// watch passes on the init system's word of changes, where it gives any. Polling covers the times when it does not.
func (b serviceBeacon) watch(ctx context.Context, changed chan<- string) {
	var names []string
	for _, service := range b.services {
		if service.OnChangeOnly {
			names = append(names, service.name)
		}
	}
	watcher, ok := b.manager.(initsys.Watcher)
	for ok && len(names) > 0 && ctx.Err() == nil {
		err := watcher.Watch(ctx, names, func(name string) {
			b.watching.Store(true)
			select {
			case changed <- name:
			case <-ctx.Done():
			}
		})
		b.watching.Store(false)
		select {
		case <-ctx.Done():
		case <-time.After(rewatchAfter):
			b.out.owner.Log.Debug("Watching services again", "beacon", b.out.name, "err", err)
		}
	}
}

func (b serviceBeacon) nextLook() <-chan time.Time {
	var first time.Time
	for _, service := range b.services {
		if at := service.lookAt; !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	if first.IsZero() {
		return nil
	}
	return time.After(time.Until(first))
}

func (b serviceBeacon) look(ctx context.Context, due func(*watchedService) bool) error {
	var failures []error
	for _, service := range b.services {
		if due(service) {
			service.failure = b.lookAtOne(ctx, service)
		}
		failures = append(failures, service.failure)
	}
	return errors.Join(failures...)
}

func (b serviceBeacon) lookAtOne(ctx context.Context, s *watchedService) error {
	s.lookAt, s.restUntil = time.Time{}, time.Time{}
	status, err := b.manager.Status(ctx, s.name)
	if err == nil && s.OnChangeOnly {
		s.restUntil = time.Now().Add(backstop)
	}
	switch {
	case err != nil:
		return fmt.Errorf("status of %s: %w", s.name, err)
	case status == initsys.Changing: // an orderly restart is no outage
		if s.OnChangeOnly {
			s.lookAt = time.Now().Add(settleCheck)
		}
	case s.observe(status == initsys.Up) && (s.OnlyWhen == nil || *s.OnlyWhen == s.running):
		b.out.Emit(s.name, s.event())
	}
	return nil
}

// observe records the service's state, and reports whether an event is due.
func (s *watchedService) observe(running bool) bool {
	now := time.Now()
	if s.seen && running != s.running || !s.seen && s.EmitAtStartup {
		s.reportAt = now.Add(s.Delay)
	}
	s.seen, s.running = true, running
	if !s.OnChangeOnly {
		return true
	}
	if s.reportAt.IsZero() || now.Before(s.reportAt) {
		s.lookAt = s.reportAt
		return false
	}
	s.reportAt = time.Time{}
	return true
}

func (s *watchedService) event() *value.Dict {
	state := value.DictOf("running", s.running)
	if s.PIDFile != "" && !s.running {
		_, err := os.Stat(s.PIDFile)
		state.Set("uncleanshutdown", err == nil)
	}
	return value.DictOf(s.name, state, "service_name", s.name)
}
