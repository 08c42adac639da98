package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

// commandResult is what cmd.run_all returns.
type commandResult struct {
	PID     int    `salt:"pid"`
	Retcode int    `salt:"retcode"`
	Stdout  string `salt:"stdout"`
	Stderr  string `salt:"stderr"`
}

func runTool(ctx context.Context, argv ...string) (commandResult, error) {
	result, err := run.Cmd{Argv: argv}.Run(ctx)
	return commandResult{result.PID, result.Code, trimOutput(result.Stdout), trimOutput(result.Stderr)}, err
}

// words is a list of arguments, or one text that a shell's quoting divides.
type words []string

// UnmarshalValue implements bind.Unmarshaler.
func (w *words) UnmarshalValue(v any) (err error) {
	if list, ok := v.(*value.List); ok {
		*w = list.Strings()
		return nil
	}
	*w, err = run.Split(value.Str(v))
	return err
}

func (w words) has(prefixes ...string) bool {
	return slices.ContainsFunc(w, func(word string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
	})
}

type patchArgs struct {
	Original string `salt:"originalfile,required" doc:"The file or directory to patch."`
	Patch    string `salt:"patchfile,required"`
	Options  words  `salt:"options" doc:"Further options of patch."`
	DryRun   bool   `salt:"dry_run" doc:"Change nothing."`
}

func patch(ctx context.Context, _ fn.Call, a patchArgs) (commandResult, error) {
	if run.Which("patch") == "" {
		return commandResult{}, errors.New("patch executable not found. Is the distribution's patch package installed?")
	}
	argv := slices.Concat([]string{"patch", "--forward", "-i", a.Patch}, a.Options)
	if a.DryRun {
		argv = append(argv, "--dry-run")
	}
	if !a.Options.has("-r", "--reject-file") {
		argv = append(argv, "--reject-file=-")
	}
	if !IsDir(a.Original) {
		return runTool(ctx, append(argv, "--", a.Original)...)
	}
	if !a.Options.has("-p", "--strip") {
		argv = append(argv, "--strip=0")
	}
	return runTool(ctx, append(argv, "-d", a.Original)...)
}

type patchStateArgs struct {
	Name string `salt:"name,required" doc:"The absolute path of the file or directory to patch."`
	Source
	Template
	Options    words  `salt:"options" doc:"Further options of patch."`
	RejectFile string `salt:"reject_file" doc:"Where to keep the hunks that do not apply."`
	Strip      *int   `salt:"strip" doc:"How many leading directories to drop from the patch's paths."`
}

func (a patchStateArgs) check() error {
	banned := slices.DeleteFunc(slices.Clone(a.Options), func(option string) bool {
		return !words{option}.has("-N", "--forward", "-r", "--reject-file", "-o", "--output")
	})
	switch {
	case run.Which("patch") == "":
		return errors.New("patch executable not found on minion")
	case !filepath.IsAbs(a.Name):
		return fmt.Errorf("%s is not an absolute path", a.Name)
	case !Exists(a.Name):
		return fmt.Errorf("%s does not exist", a.Name)
	case a.RejectFile != "" && !filepath.IsAbs(a.RejectFile):
		return fmt.Errorf("'%s' is not an absolute path", a.RejectFile)
	case a.RejectFile != "" && !IsDir(dirname(a.RejectFile)):
		return fmt.Errorf("Parent directory for reject_file '%s' either does not exist, or is not a directory", a.RejectFile)
	case len(banned) > 0:
		return fmt.Errorf("The following CLI options are not allowed: %s", strings.Join(banned, ", "))
	}
	return nil
}

func (m *Module) patchState(ctx context.Context, call fn.Call, a patchStateArgs) (plan state.Plan, err error) {
	a.Name = expand(ctx, a.Name)
	if err := cmp.Or(a.check(), CheckLinks(ctx, a.Name)); err != nil {
		return plan, err
	}
	if a.Source, err = m.Pick(ctx, call, a.Source); err != nil {
		return plan, err
	}
	c, _, err := m.open(ctx, call, a.Name, a.Source)
	if err == nil && a.Engine != "" {
		c, err = m.renderSource(ctx, call, a.Source, c, a.Engine, a.variables(value.NewDict(0)))
	}
	if err != nil {
		return plan, fmt.Errorf("Unable to manage file: %w", err)
	}
	dir, err := os.MkdirTemp("", "brine-patch-")
	if err != nil {
		return plan, err
	}
	if _, err = put(join(dir, "patch"), c, atomicfile.Options{NoSync: true}); err == nil {
		plan, err = a.plan(ctx, call, dir)
	}
	return afterwards(plan, call, func() { _ = os.RemoveAll(dir) }), err
}

// plan tries the patch on a copy in the private directory dir.
func (a patchStateArgs) plan(ctx context.Context, call fn.Call, dir string) (plan state.Plan, _ error) {
	if a.Strip != nil && !a.Options.has("-p", "--strip") {
		a.Options = append(a.Options, fmt.Sprint("-p", *a.Strip))
	}
	try := func(ctx context.Context, options ...string) (commandResult, error) {
		return patch(ctx, call, patchArgs{Original: a.Name, Patch: join(dir, "patch"), Options: slices.Concat(a.Options, options)})
	}
	trial, err := try(ctx, "-r", cmp.Or(a.RejectFile, join(dir, "rejects")), "-o", join(dir, "output"))
	if err != nil {
		return plan, err
	}
	if trial.Retcode == 0 {
		return state.Plan{Comment: "The patch would be applied", Changes: bind.Dict(trial), Apply: func(ctx context.Context) (state.Done, error) {
			result, err := try(ctx)
			if result.Retcode != 0 {
				err = errors.New("Failed to apply patch")
			}
			return state.Done{Comment: "Patch successfully applied", Changes: bind.Dict(result)}, err
		}}, nil
	}
	if trial.Retcode > 1 && trial.Stderr != "" {
		return plan, errors.New(trial.Stderr)
	}
	if reverse, err := try(ctx, "-R", "-f", "--dry-run"); err != nil || reverse.Retcode == 0 {
		return state.Unchanged("Patch was already applied"), err
	}
	comment := "Patch would not apply cleanly, no changes made. Results of dry-run are below."
	if a.RejectFile == "" {
		comment += " Run state again using the reject_file option to save rejects to a persistent file."
	}
	return plan, errors.New(strings.TrimSpace(comment + "\n\n" + trial.Stdout + "\n" + trial.Stderr))
}
