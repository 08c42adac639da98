package initsys

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/host/run"
)

// SysV runs the scripts in init.d.
type SysV struct {
	// Etc holds init.d and the rcN.d directories.
	Etc string
}

func (s SysV) script(name string) string { return filepath.Join(s.Etc, "init.d", name) }

// Status implements Manager.
func (s SysV) Status(ctx context.Context, name string) (Status, error) {
	err := s.runScript(ctx, name, "status")
	if _, refused := errors.AsType[*run.ExitError](err); refused {
		return Down, nil
	} else if err != nil {
		return Down, err
	}
	return Up, nil
}

// Available implements Manager.
func (s SysV) Available(_ context.Context, name string) (bool, error) {
	if err := checkName(name); err != nil {
		return false, err
	}
	info, err := os.Stat(s.script(name))
	return err == nil && !info.IsDir(), nil
}

// Enabled implements Manager.
func (s SysV) Enabled(ctx context.Context, name string) (bool, error) {
	return s.startedAtBoot(ctx)[name], checkName(name)
}

// Do implements Manager.
func (s SysV) Do(ctx context.Context, action Action, name string, _ Options) error {
	if action != Enable && action != Disable {
		return s.runScript(ctx, name, string(action))
	}
	if err := checkName(name); err != nil {
		return err
	}
	steps := [][]string{{"update-rc.d", name, "defaults"}, {"update-rc.d", name, string(action)}}
	if run.Which("update-rc.d") == "" {
		steps = [][]string{{"chkconfig", "--add", name}, {"chkconfig", name, map[Action]string{Enable: "on", Disable: "off"}[action]}}
	}
	for _, argv := range steps {
		if _, err := run.Output(ctx, argv...); err != nil {
			return err
		}
	}
	return nil
}

// List implements Manager.
func (s SysV) List(ctx context.Context) (map[string]string, error) {
	scripts, err := os.ReadDir(s.script(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	services := map[string]string{}
	for _, script := range scripts {
		if name := script.Name(); name != "README" && name[0] != '.' {
			services[name] = "disabled"
		}
	}
	for name := range s.startedAtBoot(ctx) {
		services[name] = "enabled"
	}
	return services, nil
}

// runScript does what service(8) does, without its two extra shells.
func (s SysV) runScript(ctx context.Context, name, action string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if run.Which(s.script(name)) == "" {
		return &run.ExitError{Program: "service", Result: run.Result{Code: 1, Stderr: name + ": unrecognized service"}}
	}
	// The shell also runs a script that has no #! line. A daemon gets no pipe of ours to hold.
	result, err := run.Cmd{
		Argv: []string{"/bin/sh", "-c", `exec "$0" "$1"`, s.script(name), action},
		Dir:  "/", Env: []string{"PATH=" + run.SystemPath, "LANG=" + os.Getenv("LANG")},
		CleanEnv: true, KeepLocale: true, Discard: true,
	}.Run(ctx)
	if err == nil && result.Code != 0 {
		return &run.ExitError{Program: s.script(name), Result: result}
	}
	return err
}

func (s SysV) startedAtBoot(ctx context.Context) map[string]bool {
	level := "2" // the default of a machine that has no runlevel, such as a container
	if text, err := run.Output(ctx, "runlevel"); err == nil && len(strings.Fields(text)) == 2 {
		level = strings.Fields(text)[1]
	}
	links, _ := filepath.Glob(filepath.Join(s.Etc, "rc[S"+level+"].d", "S[0-9][0-9]?*"))
	started := map[string]bool{}
	for _, link := range links {
		started[filepath.Base(link)[len("S00"):]] = true
	}
	return started
}
