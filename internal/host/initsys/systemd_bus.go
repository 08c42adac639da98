package initsys

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

const (
	// busTimeout is systemd's own limit on a method call.
	busTimeout = 25 * time.Second
	// watchBacklog is how many signals may wait. Past it, every watched unit is looked at again.
	watchBacklog = 256
)

var errUnreachable = errors.New("cannot reach systemd")

// unit is what Brine needs of org.freedesktop.systemd1.Unit.
type unit struct {
	id, loadState, activeState string
	stale, hasJob              bool
}

// status tells an order from an accident by the job: a unit that leaves
// "active" without one has died, even if it is still cleaning up.
func (u unit) status() Status {
	switch {
	case u.activeState == "active" || u.activeState == "reloading" || u.activeState == "refreshing":
		return Up
	case u.hasJob:
		return Changing
	}
	return Down
}

func (s *Systemd) connection() (*dbus.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil && s.conn.Connected() {
		return s.conn, nil
	}
	if s.conn != nil {
		s.conn.Close()
	}
	var err error
	s.conn, err = dial(context.Background())
	return s.conn, err
}

func dial(ctx context.Context) (*dbus.Conn, error) {
	conn, err := dbus.NewWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return conn, nil
}

// ask puts a question about a unit to systemd. There is none to put about a template.
func (s *Systemd) ask(ctx context.Context, name string, question func(context.Context, *dbus.Conn) error) error {
	if err := checkName(name); err != nil || isTemplate(name) {
		return err
	}
	conn, err := s.connection()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, busTimeout)
	defer cancel()
	if err := question(ctx, conn); err != nil {
		return fmt.Errorf("asking systemd about %s: %w", name, err)
	}
	return nil
}

func (s *Systemd) describe(ctx context.Context, name string) (u unit, err error) {
	err = s.ask(ctx, name, func(ctx context.Context, conn *dbus.Conn) error {
		properties, err := conn.GetUnitPropertiesContext(ctx, UnitName(name))
		u.id, _ = properties["Id"].(string)
		u.loadState, _ = properties["LoadState"].(string)
		u.activeState, _ = properties["ActiveState"].(string)
		u.stale, _ = properties["NeedDaemonReload"].(bool)
		if job, _ := properties["Job"].([]any); len(job) > 0 {
			u.hasJob = job[0] != uint32(0)
		}
		return err
	})
	return u, err
}

// Watch implements Watcher.
func (s *Systemd) Watch(ctx context.Context, names []string, changed func(name string)) error {
	watched := map[string][]string{} // signals carry a unit's own name, never an alias
	for _, name := range names {
		u, err := s.describe(ctx, name)
		if err != nil {
			return err
		}
		watched[u.id] = append(watched[u.id], name)
	}
	conn, err := dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	updates, overflow := make(chan *dbus.PropertiesUpdate, watchBacklog), make(chan error, 1)
	conn.SetPropertiesSubscriber(updates, overflow)
	if err := conn.Subscribe(); err != nil {
		return fmt.Errorf("subscribing to systemd: %w", err)
	}
	alive := time.NewTicker(5 * time.Second)
	defer alive.Stop()
	for due := names; ; {
		for _, name := range due {
			changed(name)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case update := <-updates:
			due = watched[update.UnitName]
		case <-overflow:
			due = names
		case <-alive.C:
			if due = nil; !conn.Connected() {
				return errUnreachable
			}
		}
	}
}
