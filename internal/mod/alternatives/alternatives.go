// Package alternatives manages the links of update-alternatives.
package alternatives

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the alternatives execution and state module.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

type nameArgs struct {
	Name string `salt:"name,required"`
}

type pathArgs struct {
	nameArgs
	Path string `salt:"path,required"`
}

type installArgs struct {
	nameArgs
	Link     string `salt:"link,required" doc:"The link that users run, such as /usr/bin/editor."`
	Path     string `salt:"path,required"`
	Priority int    `salt:"priority,required"`
}

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("alternatives.display", "Describe a group of alternatives.", func(ctx context.Context, _ fn.Call, a nameArgs) (fn.Result, error) {
			result, err := said(tool(ctx, "--display", a.Name))
			return fn.Result{Value: result.Value}, err
		}),
		fn.Def("alternatives.show_current", "Return the chosen path, or False.", func(_ context.Context, _ fn.Call, a nameArgs) (any, error) {
			if path := current(a.Name); path != "" {
				return path, nil
			}
			return false, nil
		}),
		fn.Def("alternatives.check_exists", "Tell whether a path is among the alternatives.", func(ctx context.Context, _ fn.Call, a pathArgs) (bool, error) {
			return registered(ctx, a.Name, a.Path)
		}),
		fn.Def("alternatives.check_installed", "Tell whether a path is the chosen one.", func(_ context.Context, _ fn.Call, a pathArgs) (bool, error) {
			return current(a.Name) == a.Path, nil
		}),
		fn.Def("alternatives.install", "Add an alternative.", func(ctx context.Context, _ fn.Call, a installArgs) (fn.Result, error) {
			return said(a.install(ctx))
		}),
		fn.Def("alternatives.remove", "Remove an alternative.", func(ctx context.Context, _ fn.Call, a pathArgs) (fn.Result, error) {
			return said(tool(ctx, "--remove", a.Name, a.Path))
		}),
		fn.Def("alternatives.set", "Choose an alternative.", func(ctx context.Context, _ fn.Call, a pathArgs) (fn.Result, error) {
			return said(tool(ctx, "--set", a.Name, a.Path))
		}),
		fn.Def("alternatives.auto", "Let priorities choose.", func(ctx context.Context, _ fn.Call, a nameArgs) (fn.Result, error) {
			return said(tool(ctx, "--auto", a.Name))
		}),
	}
}

// States lists the state functions.
func (*Module) States() []state.Func {
	return []state.Func{
		state.Def("alternatives.install", "Keep an alternative registered.", installed).Strict(),
		state.Def("alternatives.remove", "Keep an alternative unregistered.", removed).Strict(),
		state.Def("alternatives.set", "Keep an alternative chosen.", chosen).Strict(),
		state.Def("alternatives.auto", "Keep priorities choosing.", automatic).Strict(),
	}
}

func tool(ctx context.Context, action string, operands ...string) (string, error) {
	if err := run.Operands("name or path", operands[:min(len(operands), 3)]...); err != nil { // a priority may be negative
		return "", err
	}
	text, err := run.Output(ctx, append([]string{"update-alternatives", action}, operands...)...)
	return strings.TrimSpace(text), err
}

// said returns a refusal as text with a return code, so that a template can read it.
func said(text string, err error) (fn.Result, error) {
	if refusal, ok := errors.AsType[*run.ExitError](err); ok {
		return fn.Result{Value: refusal.Result.Complaint(), Retcode: refusal.Result.Code}, nil
	}
	return fn.Result{Value: text}, err
}

func (a installArgs) install(ctx context.Context) (string, error) {
	return tool(ctx, "--install", a.Link, a.Name, a.Path, fmt.Sprint(a.Priority))
}

func current(name string) string {
	path, _ := os.Readlink(filepath.Join("/etc/alternatives", name))
	return path
}

// displays reports whether a line of a group's description starts with one of the prefixes.
func displays(ctx context.Context, name string, prefixes ...string) (bool, error) {
	text, err := tool(ctx, "--display", name)
	if _, unknown := errors.AsType[*run.ExitError](err); unknown {
		return false, nil
	}
	for _, prefix := range prefixes {
		if strings.Contains("\n"+text, "\n"+prefix) {
			return true, nil
		}
	}
	return false, err
}

func registered(ctx context.Context, name, path string) (bool, error) {
	return displays(ctx, name, path+" - ")
}

func installed(ctx context.Context, _ fn.Call, a installArgs) (state.Plan, error) {
	if known, err := registered(ctx, a.Name, a.Path); err != nil || known {
		return state.Unchanged("Alternative %s for %s is already registered", a.Path, a.Name), err
	}
	forecast := fmt.Sprintf("Alternative will be set for %s to %s with priority %d", a.Name, a.Path, a.Priority)
	return state.Plan{Comment: forecast, Apply: func(ctx context.Context) (state.Done, error) {
		if _, err := a.install(ctx); err != nil {
			return state.Done{}, fmt.Errorf("Alternative for %s not installed: %w", a.Name, run.Plain(err))
		}
		comment := fmt.Sprintf("Alternative %s for %s registered with priority %d and not set to default", a.Path, a.Name, a.Priority)
		if current(a.Name) == a.Path {
			comment = fmt.Sprintf("Alternative for %s set to path %s with priority %d", a.Name, a.Path, a.Priority)
		}
		return state.Done{Comment: comment, Changes: value.DictOf("name", a.Name, "link", a.Link, "path", a.Path, "priority", a.Priority)}, nil
	}}, nil
}

func removed(ctx context.Context, _ fn.Call, a pathArgs) (state.Plan, error) {
	if known, err := registered(ctx, a.Name, a.Path); !known && current(a.Name) != "" {
		return state.Unchanged("Alternative for %s is set to it's default path %s", a.Name, current(a.Name)), err
	} else if !known {
		return state.Unchanged("Alternative for %s doesn't exist", a.Name), err
	}
	return state.Plan{Comment: "Alternative for " + a.Name + " will be removed", Apply: func(ctx context.Context) (state.Done, error) {
		if _, err := tool(ctx, "--remove", a.Name, a.Path); err != nil {
			return state.Done{}, err
		}
		done := state.Done{Comment: "Alternative for " + a.Name + " removed", Changes: value.DictOf("path", current(a.Name))}
		if current(a.Name) != "" {
			done.Comment += ". Falling back to path " + current(a.Name)
		}
		return done, nil
	}}, nil
}

func chosen(_ context.Context, _ fn.Call, a pathArgs) (state.Plan, error) {
	if current(a.Name) == a.Path {
		return state.Unchanged("Alternative for %s already set to %s", a.Name, a.Path), nil
	}
	return state.Plan{Comment: fmt.Sprintf("Alternative for %s will be set to path %s", a.Name, a.Path), Apply: func(ctx context.Context) (state.Done, error) {
		if known, err := registered(ctx, a.Name, a.Path); !known {
			return state.Done{Comment: fmt.Sprintf("Alternative %s for %s doesn't exist", a.Path, a.Name), Failed: true}, err
		}
		if _, err := tool(ctx, "--set", a.Name, a.Path); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: fmt.Sprintf("Alternative for %s set to path %s", a.Name, a.Path), Changes: value.DictOf("path", a.Path)}, nil
	}}, nil
}

func automatic(ctx context.Context, _ fn.Call, a nameArgs) (state.Plan, error) {
	if auto, err := displays(ctx, a.Name, a.Name+" - auto mode", a.Name+" - status is auto"); err != nil || auto {
		return state.Unchanged("%s already in auto mode", a.Name), err
	}
	return state.Plan{Comment: a.Name + " will be put in auto mode", Apply: func(ctx context.Context) (state.Done, error) {
		printed, err := tool(ctx, "--auto", a.Name)
		if err != nil {
			return state.Done{}, err
		}
		return state.Done{Changes: value.DictOf("result", printed)}, nil
	}}, nil
}
