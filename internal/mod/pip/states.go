package pip

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("pip.installed", "Keep Python packages installed.", m.installed),
		state.Def("pip.removed", "Keep a Python package out.", removed).Strict(),
	}
}

type installedArgs struct {
	Name string `salt:"name,required" doc:"A requirement, such as 'django >= 4'. Ignored when pkgs, requirements or editable is given."`
	installArgs
}

// installation is a pip.installed state at work.
type installation struct {
	installedArgs
	before map[string]string
	due    []requirement
	kept   []string
}

func (m *Module) installed(ctx context.Context, call fn.Call, a installedArgs) (plan state.Plan, err error) {
	if a.Pkgs == nil && !a.fromFiles() {
		a.Pkgs = []string{a.Name}
	}
	in := &installation{installedArgs: a}
	plan.Name = fileserver.Redact(strings.Join(a.Pkgs, ";"))
	if in.before, err = a.list(ctx, a.Target); err != nil && !call.Test { // in a test, an earlier state may have yet to install pip
		return plan, fmt.Errorf("Error installing '%s': %w", fileserver.Redact(a.Name), err)
	}
	outdated := sync.OnceValues(func() (map[string]string, error) {
		e, options, err := m.sources(a.installArgs)
		if err != nil {
			return nil, err
		}
		return e.list(ctx, a.Target, append(options, "--outdated")...)
	})
	for _, text := range a.Pkgs {
		r, err := parseRequirement(text)
		if err != nil {
			return plan, err
		}
		have, present := in.before[r.project]
		met := present && r.allows(have) && !a.ForceReinstall && !a.IgnoreInstalled
		if met && a.Upgrade && !r.pinned() {
			// A real run leaves the question to pip install, which costs less than asking about every package.
			if met = call.Test && !strings.Contains(text, "/"); met {
				newer, err := outdated()
				met = err == nil && newer[r.project] == ""
			}
		}
		if met {
			in.keep(r)
		} else {
			in.due = append(in.due, r)
		}
	}
	if len(in.due) == 0 && !a.fromFiles() {
		plan.Comment = in.nothingNew()
		return plan, nil
	}
	plan.Comment, plan.Apply = in.forecast(), func(ctx context.Context) (state.Done, error) {
		result, err := m.install(ctx, call, a.installArgs, in.dueTexts())
		if err == nil && result.Code != 0 {
			err = errors.New(strings.TrimSpace(result.Stdout) + " " + strings.TrimSpace(result.Stderr))
		}
		if err != nil {
			return state.Done{}, in.failure(err)
		}
		after, err := a.list(ctx, a.Target)
		if err != nil {
			return state.Done{}, err
		}
		return in.report(result.Stdout, after), nil
	}
	return plan, nil
}

func (a installedArgs) fromFiles() bool { return len(a.Requirements)+len(a.Editable) > 0 }

func shown(names []string) string { return fileserver.Redact(strings.Join(names, ", ")) }

func (in *installation) keep(r requirement) {
	in.kept = append(in.kept, "Python package "+fileserver.Redact(r.text)+" was already installed")
}

func (in *installation) dueTexts() (texts []string) {
	for _, r := range in.due {
		texts = append(texts, r.text)
	}
	return texts
}

// ending is a comment that lists the packages that were there, and then its last line.
func (in *installation) ending(last string) string {
	return strings.Join(append(slices.Clone(in.kept), last), "\n")
}

func (in *installation) nothingNew() string {
	if in.Upgrade {
		return in.ending("All specified packages are already installed and up-to-date")
	}
	return in.ending("All specified packages are already installed")
}

func (in *installation) forecast() string {
	var parts []string
	if len(in.due) > 0 && len(in.Pkgs) > 1 {
		parts = append(parts, "Python package(s) set to be installed:\n"+fileserver.Redact(strings.Join(in.Pkgs, "\n")))
	} else if len(in.due) > 0 {
		parts = append(parts, "Python package "+shown(in.Pkgs)+" is set to be installed")
	}
	if len(in.Requirements) > 0 {
		parts = append(parts, "Requirements file '"+shown(in.Requirements)+"' will be processed.")
	}
	if len(in.Editable) > 0 {
		parts = append(parts, `Package will be installed in editable mode (i.e. setuptools "develop mode") from `+shown(in.Editable)+".")
	}
	return strings.Join(parts, " ")
}

func (in *installation) failure(err error) error {
	if !in.fromFiles() {
		return fmt.Errorf("%s Error: %w", in.ending("Failed to install packages: "+shown(in.dueTexts())+"."), err)
	}
	var what string
	if len(in.Requirements) > 0 {
		what = `Unable to process requirements file "` + shown(in.Requirements) + `" `
	}
	if len(in.Editable) > 0 {
		what += "Unable to install from VCS checkout " + shown(in.Editable) + ". "
	}
	return fmt.Errorf("%sError: %w", what, err)
}

// report does not go by versions alone, since a new commit or a new build may keep its number.
func (in *installation) report(printed string, after map[string]string) state.Done {
	wrote := strings.Contains(printed, "Successfully installed") || !maps.Equal(in.before, after)
	done := state.Done{Changes: value.NewDict(0)}
	var parts []string
	if len(in.Requirements) > 0 && wrote {
		done.Changes.Set("requirements", true)
		parts = append(parts, "Successfully processed requirements file "+shown(in.Requirements)+".")
	} else if len(in.Requirements) > 0 {
		parts = append(parts, "Requirements were already installed.")
	}
	if len(in.Editable) > 0 {
		done.Changes.Set("editable", true)
		parts = append(parts, "Package successfully installed from VCS checkout "+shown(in.Editable)+".")
	}
	if done.Comment = strings.Join(parts, " "); in.fromFiles() {
		return done
	}
	for _, r := range in.due {
		rebuilt := in.ForceReinstall || in.IgnoreInstalled || wrote && strings.Contains(r.text, "/")
		switch now := after[r.project]; {
		case r.project == "":
			done.Changes.Set(fileserver.Redact(r.text)+"==???", "Installed")
		case now != "" && (now != in.before[r.project] || rebuilt):
			done.Changes.Set(r.project+"=="+now, "Installed")
		case now != "":
			in.keep(r)
		}
	}
	if done.Changes.Len() == 0 { // only dependencies moved, or the project has another name
		for _, project := range slices.Sorted(maps.Keys(after)) {
			if after[project] != in.before[project] {
				done.Changes.Set(project+"=="+after[project], "Installed")
			}
		}
	}
	if done.Comment = in.nothingNew(); done.Changes.Len() > 0 || wrote {
		done.Comment = in.ending("All packages were successfully installed")
	}
	return done
}

type removedArgs struct {
	Name         string           `salt:"name,required"`
	Requirements bind.Unsupported `salt:"requirements"`
	environment
	removal
}

func removed(ctx context.Context, _ fn.Call, a removedArgs) (state.Plan, error) {
	installed, err := a.list(ctx, "")
	if err != nil {
		return state.Plan{}, fmt.Errorf("Error uninstalling '%s': %w", a.Name, err)
	} else if installed[canonical(a.Name)] == "" {
		return state.Unchanged("Package is not installed."), nil
	}
	return state.Plan{Comment: "Package " + a.Name + " is set to be removed", Apply: func(ctx context.Context) (state.Done, error) {
		result, err := a.run(ctx, []string{"uninstall", "--yes"}, a.Name)
		if err != nil {
			return state.Done{}, err
		}
		// pip succeeds without removing a package that is outside its environment.
		left, err := a.list(ctx, "")
		if result.Code != 0 || err == nil && left[canonical(a.Name)] == installed[canonical(a.Name)] {
			return state.Done{Comment: "Could not remove package.", Failed: true, Warnings: []string{result.Complaint()}}, nil
		}
		return state.Done{Comment: "Package was successfully removed.", Changes: value.DictOf(a.Name, "Removed")}, nil
	}}, nil
}
