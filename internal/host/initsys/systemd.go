package initsys

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/coreos/go-systemd/v22/dbus"

	"brine/internal/host/run"
)

// Systemd asks about units over D-Bus, which costs no process, and changes them
// with systemctl, which explains its failures. The zero value is ready.
type Systemd struct {
	mu   sync.Mutex
	conn *dbus.Conn
}

// UnitName adds ".service" to a name that has no unit type.
func UnitName(name string) string {
	switch filepath.Ext(name) {
	case ".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer", ".slice", ".scope":
		return name
	}
	return name + ".service"
}

// isTemplate reports whether a name such as getty@ lacks its instance. systemd has a file for it, but never a unit.
func isTemplate(name string) bool {
	unit := UnitName(name)
	return strings.HasSuffix(unit, "@"+filepath.Ext(unit))
}

// Status implements Manager. Beacons call it often, so it asks a running unit for one property and not for all.
func (s *Systemd) Status(ctx context.Context, name string) (Status, error) {
	var u unit
	err := s.ask(ctx, name, func(ctx context.Context, conn *dbus.Conn) error {
		active, err := conn.GetUnitPropertyContext(ctx, UnitName(name), "ActiveState")
		if err == nil {
			u.activeState, _ = active.Value.Value().(string)
		}
		return err
	})
	if err == nil && u.status() != Up { // the state again, so that it and the job are of one moment
		u, err = s.describe(ctx, name)
	}
	return u.status(), err
}

// Available implements Manager.
func (s *Systemd) Available(ctx context.Context, name string) (bool, error) {
	if isTemplate(name) && checkName(name) == nil {
		result, err := systemctl("cat", "--", UnitName(name)).Run(ctx)
		return err == nil && result.Code == 0, err
	}
	u, err := s.freshen(ctx, name)
	return err == nil && (u.loadState != "not-found" || u.status() != Down), err
}

// Enabled implements Manager.
func (s *Systemd) Enabled(ctx context.Context, name string) (bool, error) {
	if err := checkName(name); err != nil {
		return false, err
	}
	result, err := systemctl("is-enabled", "--", UnitName(name)).Run(ctx)
	if strings.TrimSpace(result.Stdout) == "alias" && !isTemplate(name) {
		var u unit
		if u, err = s.describe(ctx, name); err == nil {
			result, err = systemctl("is-enabled", "--", u.id).Run(ctx)
		}
	}
	return err == nil && result.Code == 0, err
}

// Do implements Manager.
func (s *Systemd) Do(ctx context.Context, action Action, name string, opts Options) error {
	if opts.NoBlock {
		return s.change(ctx, name, string(action), "--no-block")
	}
	return s.change(ctx, name, string(action))
}

// SetMasked masks or unmasks a unit, for good or until the next boot.
func (s *Systemd) SetMasked(ctx context.Context, name string, masked, runtime bool) error {
	args := []string{"unmask"}
	if masked {
		args[0] = "mask"
	}
	if runtime {
		args = append(args, "--runtime")
	}
	return s.change(ctx, name, args...)
}

// Masked reports whether a unit is masked, for good or until the next boot.
func (*Systemd) Masked(name string, runtime bool) bool {
	dir := "/etc/systemd/system"
	if runtime {
		dir = "/run/systemd/system"
	}
	target, _ := os.Readlink(filepath.Join(dir, UnitName(name)))
	return target == os.DevNull
}

// ReloadUnits makes systemd read its unit files again.
func (*Systemd) ReloadUnits(ctx context.Context) error {
	_, err := systemctl("daemon-reload").Output(ctx)
	return err
}

// Show returns a unit's properties as NAME=value lines.
func (*Systemd) Show(ctx context.Context, name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	return systemctl("show", "--", UnitName(name)).Output(ctx)
}

// List implements Manager.
func (*Systemd) List(ctx context.Context) (map[string]string, error) {
	text, err := systemctl("list-unit-files", "--full").Output(ctx)
	if err != nil {
		return nil, err
	}
	services, err := SysV{Etc: "/etc"}.List(ctx)
	if err != nil {
		return nil, err
	}
	for name, boot := range column(text, 1) {
		if _, script := services[name]; !script || boot != "generated" {
			services[name] = boot
		}
	}
	return services, nil
}

// ListRunning gives the units that have a running process.
func (*Systemd) ListRunning(ctx context.Context) ([]string, error) {
	text, err := systemctl("list-units", "--full", "--plain", "--state=running").Output(ctx)
	var names []string
	for name := range column(text, 0) {
		if filepath.Ext(name) != ".scope" {
			names = append(names, name)
		}
	}
	return names, err
}

// column maps each unit in one of systemctl's tables to a column of its row.
func column(table string, index int) map[string]string {
	cells := map[string]string{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > index {
			cells[strings.TrimSuffix(fields[0], ".service")] = fields[index]
		}
	}
	return cells
}

func (s *Systemd) change(ctx context.Context, name string, args ...string) error {
	// Enabling and masking also work on a system that is not booted, such as an image being built.
	if _, err := s.freshen(ctx, name); err != nil && !errors.Is(err, errUnreachable) {
		return err
	}
	_, err := systemctl(append(args, "--", UnitName(name))...).Output(ctx)
	return err
}

// freshen describes a unit, after a daemon-reload if its file has changed or is new.
func (s *Systemd) freshen(ctx context.Context, name string) (unit, error) {
	u, err := s.describe(ctx, name)
	if err != nil {
		return u, err
	}
	if !u.stale && (u.loadState != "not-found" || !hasFile(name)) {
		return u, nil
	}
	if err := s.ReloadUnits(ctx); err != nil {
		return u, err
	}
	return s.describe(ctx, name)
}

func hasFile(name string) bool {
	_, err := os.Stat("/etc/systemd/system/" + UnitName(name))
	return err == nil || run.Which("/etc/init.d/"+name) != ""
}

func systemctl(args ...string) run.Cmd {
	return run.Cmd{Argv: append([]string{"systemctl", "--no-legend", "--no-pager", "--no-ask-password"}, args...)}
}
