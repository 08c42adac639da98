// Package timezone sets the machine's time zone.
package timezone

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

const (
	zoneDir   = "/usr/share/zoneinfo/"
	localtime = "/etc/localtime"
	// zoneFile is Debian's older record of the zone's name.
	zoneFile = "/etc/timezone"
)

// Module is the timezone execution and state module.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

type zoneArgs struct {
	Timezone string `salt:"timezone,required"`
}

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("timezone.get_zone", "Return the zone's name.", func(context.Context, fn.Call, fn.None) (string, error) { return zone() }),
		fn.Def("timezone.get_zonecode", "Return the zone's abbreviation.", clock("MST")),
		fn.Def("timezone.get_offset", "Return the offset from UTC, such as +0100.", clock("-0700")),
		fn.Def("timezone.get_hwclock", "Return what the hardware clock keeps: UTC or localtime.", func(context.Context, fn.Call, fn.None) (string, error) {
			return map[bool]string{true: "localtime", false: "UTC"}[clockIsLocal()], nil
		}),
		fn.Def("timezone.zone_compare", "Tell whether a zone is the machine's.", func(_ context.Context, _ fn.Call, a zoneArgs) (bool, error) {
			name, err := zone()
			return name == a.Timezone, err
		}),
		fn.Def("timezone.set_zone", "Set the zone.", func(_ context.Context, _ fn.Call, a zoneArgs) (bool, error) { return true, setZone(a.Timezone) }),
	}
}

// States lists the state functions.
func (*Module) States() []state.Func {
	return []state.Func{state.Def("timezone.system", "Keep the machine in a time zone.", system)}
}

func zone() (string, error) {
	target, err := os.Readlink(localtime)
	if _, name, ok := strings.Cut(target, "zoneinfo/"); ok {
		return name, nil
	} else if errors.Is(err, fs.ErrNotExist) {
		return "UTC", nil
	}
	lines, err := atomicfile.ReadLines(zoneFile)
	return strings.TrimSpace(strings.Join(lines, "")), err
}

// clock reads the zone anew, since this process's own was fixed when it started.
func clock(layout string) func(context.Context, fn.Call, fn.None) (string, error) {
	return func(context.Context, fn.Call, fn.None) (string, error) {
		data, err := os.ReadFile(localtime)
		if errors.Is(err, fs.ErrNotExist) {
			return time.Now().UTC().Format(layout), nil
		} else if err != nil {
			return "", err
		}
		location, err := time.LoadLocationFromTZData("", data)
		if err != nil {
			return "", err
		}
		return time.Now().In(location).Format(layout), nil
	}
}

func clockIsLocal() bool {
	lines, _ := atomicfile.ReadLines("/etc/adjtime") // UTC is the default
	return slices.Contains(lines, "LOCAL")
}

// setZone replaces the link in one step. systemd watches it.
func setZone(name string) error {
	data, _ := os.ReadFile(zoneDir + name) // the directory holds tables too
	if _, err := time.LoadLocationFromTZData(name, data); err != nil || !filepath.IsLocal(name) {
		return fmt.Errorf("Zone does not exist: %s", zoneDir+name)
	}
	link := localtime + "." + rand.Text()
	if err := os.Symlink(zoneDir+name, link); err != nil {
		return err
	}
	if err := os.Rename(link, localtime); err != nil {
		return errors.Join(err, os.Remove(link))
	}
	if _, err := os.Stat(zoneFile); err == nil {
		return atomicfile.WriteLines(zoneFile, []string{name}, atomicfile.Options{})
	}
	return nil
}

type systemArgs struct {
	Name string `salt:"name,required" doc:"Such as Europe/Paris."`
	UTC  bool   `salt:"utc" default:"True" doc:"Keep the hardware clock in UTC. False leaves it alone."`
}

func system(_ context.Context, _ fn.Call, a systemArgs) (state.Plan, error) {
	current, err := zone()
	changes := value.NewDict(0)
	var forecast, done []string
	if current != a.Name {
		forecast, done = append(forecast, "Timezone "+a.Name+" needs to be set"), append(done, "Set timezone "+a.Name)
		changes.Set("timezone", a.Name)
	}
	if a.UTC && clockIsLocal() {
		forecast, done = append(forecast, "UTC needs to be set to True"), append(done, "Set UTC to True")
		changes.Set("utc", true)
	}
	if changes.Len() == 0 && a.UTC {
		return state.Unchanged("Timezone %[1]s already set, UTC already set to %[1]s", a.Name), err
	} else if changes.Len() == 0 {
		return state.Unchanged("Timezone %s already set", a.Name), err
	}
	return state.Plan{Comment: strings.Join(forecast, ", "), Apply: func(ctx context.Context) (_ state.Done, err error) {
		if changes.Has("timezone") {
			if err := setZone(a.Name); err != nil {
				return state.Done{}, err
			}
		}
		if changes.Has("utc") {
			if _, err = run.Output(ctx, "hwclock", "--systohc", "--utc"); err != nil {
				changes.Delete("utc")
			}
		}
		return state.Done{Comment: strings.Join(done, ", "), Changes: changes}, err
	}}, err
}
