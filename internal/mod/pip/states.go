package pip

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("pip.installed", "Keep Python packages installed.", m.installed),
		state.Def("pip.removed", "Keep a Python package out.", removed),
	}
}

type installedArgs struct {
	Name string `salt:"name,required" doc:"A requirement, such as 'django >= 4'. Ignored when pkgs, requirements or editable is given."`
	installArgs
}

// splitRequirement gives a requirement's project, if it names one, and what follows the name.
func splitRequirement(requirement string) (project, rest string) {
	if _, egg, ok := strings.Cut(requirement, "#egg="); ok {
		project, _, _ = strings.Cut(egg, "&")
		return canonical(project), ""
	}
	end := strings.IndexAny(requirement+" ", " <>=!~[;@")
	return canonical(requirement[:end]), strings.ReplaceAll(requirement[end:], " ", "")
}

// satisfied leaves all but the plain cases to pip, which without an index can succeed only by finding the requirement met.
func (a installedArgs) satisfied(ctx context.Context, requirement string, installed map[string]release) bool {
	project, rest := splitRequirement(requirement)
	current, present := installed[project]
	switch {
	case !present || a.ForceReinstall || a.IgnoreInstalled:
		return false
	case rest == "=="+current.Version:
		return true
	case a.Upgrade || rest == "" || rest[0] == '@':
		return !a.Upgrade
	}
	a.EnvVars = append(slices.Clone(a.EnvVars), bind.Entry[string]{Key: "PIP_CONFIG_FILE", Value: "/dev/null"})
	if a.Target != "" {
		a.EnvVars = append(a.EnvVars, bind.Entry[string]{Key: "PYTHONPATH", Value: a.Target})
	}
	result, err := a.run(ctx, []string{"install", "--isolated", "--no-index", "--no-deps"}, requirement)
	return err == nil && result.Code == 0
}

func (m *Module) installed(ctx context.Context, call fn.Call, a installedArgs) (state.Plan, error) {
	fromFiles := len(a.Requirements)+len(a.Editable) > 0
	if a.Pkgs == nil && !fromFiles {
		a.Pkgs = []string{a.Name}
	}
	before, err := a.list(ctx)
	if err != nil && !call.Test { // in a test, an earlier state may have yet to install pip
		return state.Plan{}, fmt.Errorf("Error installing '%s': %w", a.Name, err)
	}
	var due, kept, forecast []string
	for _, requirement := range a.Pkgs {
		if a.satisfied(ctx, requirement, before) {
			kept = append(kept, "Python package "+requirement+" was already installed")
		} else {
			due, forecast = append(due, requirement), append(forecast, "Python package "+requirement+" is set to be installed")
		}
	}
	for _, file := range a.Requirements {
		forecast = append(forecast, "Requirements file '"+file+"' will be processed.")
	}
	for _, source := range a.Editable {
		forecast = append(forecast, `Package will be installed in editable mode (i.e. setuptools "develop mode") from `+source+".")
	}
	nothingNew := strings.Join(append(slices.Clone(kept), "All specified packages are already installed"), "\n")
	if len(forecast) == 0 {
		return state.Plan{Name: strings.Join(a.Pkgs, ";"), Comment: nothingNew}, nil
	}
	return state.Plan{Name: strings.Join(a.Pkgs, ";"), Comment: strings.Join(forecast, "\n"), Apply: func(ctx context.Context) (state.Done, error) {
		result, err := m.install(ctx, call, a.installArgs, due)
		if err == nil && result.Code != 0 {
			err = errors.New(strings.TrimSpace(result.Stdout + result.Stderr))
		}
		if err != nil {
			return state.Done{}, fmt.Errorf("Failed to install packages: %s. Error: %w", strings.Join(slices.Concat(due, a.Requirements, a.Editable), ", "), err)
		}
		after, err := a.list(ctx)
		switch changes := a.changes(due, before, after); {
		case changes.Len() == 0 && fromFiles:
			return state.Done{Comment: "Requirements were already installed."}, err
		case changes.Len() == 0:
			return state.Done{Comment: nothingNew + " and up-to-date"}, err
		case len(a.Requirements) > 0:
			return state.Done{Comment: "Successfully processed requirements file " + strings.Join(a.Requirements, ", ") + ".", Changes: value.DictOf("requirements", true)}, err
		case fromFiles:
			return state.Done{Comment: "Package successfully installed from VCS checkout " + strings.Join(a.Editable, ", ") + ".", Changes: value.DictOf("editable", true)}, err
		default:
			return state.Done{Comment: strings.Join(append(kept, "All packages were successfully installed"), "\n"), Changes: changes}, err
		}
	}}, nil
}

// changes lists the named packages that changed or, if there are none, whichever did.
func (a installedArgs) changes(due []string, before, after map[string]release) *value.Dict {
	changes := value.NewDict(0)
	for _, requirement := range due {
		project, _ := splitRequirement(requirement)
		if now, ok := after[project]; ok && (now != before[project] || a.ForceReinstall || a.IgnoreInstalled) {
			changes.Set(now.Name+"=="+now.Version, "Installed")
		}
	}
	if changes.Len() > 0 {
		return changes
	}
	for _, project := range slices.Sorted(maps.Keys(after)) {
		if now := after[project]; now != before[project] {
			changes.Set(now.Name+"=="+now.Version, "Installed")
		}
	}
	return changes
}

type removedArgs struct {
	Name string `salt:"name,required"`
	environment
	Requirements bind.Unsupported `salt:"requirements"`
}

func removed(ctx context.Context, _ fn.Call, a removedArgs) (state.Plan, error) {
	installed, err := a.list(ctx)
	if err != nil {
		return state.Plan{}, fmt.Errorf("Error uninstalling '%s': %w", a.Name, err)
	} else if _, present := installed[canonical(a.Name)]; !present {
		return state.Unchanged("Package is not installed."), nil
	}
	return state.Plan{Comment: "Package " + a.Name + " is set to be removed", Apply: func(ctx context.Context) (state.Done, error) {
		if result, err := a.run(ctx, []string{"uninstall", "--yes"}, a.Name); err != nil || result.Code != 0 {
			return state.Done{Comment: "Could not remove package.", Failed: true, Warnings: []string{result.Complaint()}}, err
		}
		return state.Done{Comment: "Package was successfully removed.", Changes: value.DictOf(a.Name, "Removed")}, nil
	}}, nil
}
