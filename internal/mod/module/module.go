// Package module holds the module.* states, which call execution functions.
package module

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the module module.
type Module struct {
	funcs *fn.Registry
}

// New returns the module. funcs are the functions that its states can call.
func New(funcs *fn.Registry) *Module { return &Module{funcs: funcs} }

// Funcs is empty: the module has only states.
func (m *Module) Funcs() []fn.Func { return nil }

// States lists the state functions.
func (m *Module) States() []state.Func {
	run := state.Def("module.run", "Call execution functions.", m.run)
	wait := state.Def("module.wait", "Call execution functions only when a watched state changes.", wait).OnWatch(run)
	return []state.Func{run.OnWatch(run), wait, wait.Alias("module.watch")}
}

type runArgs struct {
	Name     string           `salt:"name,required" doc:"In the older style, the function to call."`
	Runas    string           `salt:"runas" doc:"Passed to the functions that take it; the others fail."`
	Returner bind.Unsupported `salt:"returner"`
	Rest     *value.Dict      `salt:",kwargs"`
}

func wait(context.Context, fn.Call, runArgs) (state.Plan, error) { return state.Plan{}, nil }

// run tells the styles apart as Salt does: in the newer one, every key is a function.
func (m *Module) run(_ context.Context, call fn.Call, a runArgs) (state.Plan, error) {
	older := a.Rest.Len() == 0
	for key := range a.Rest.Named() {
		older = older || !strings.Contains(key, ".")
	}
	if older {
		return m.runNamed(call, a)
	}
	return m.runListed(call, a), nil
}

// runNamed is the older style: name is the function, and the other keys its arguments.
func (m *Module) runNamed(call fn.Call, a runArgs) (state.Plan, error) {
	f, known := m.funcs.Lookup(a.Name)
	if !known {
		return state.Plan{Failed: true, Comment: "Module function " + a.Name + " is not available"}, nil
	}
	return state.Plan{Comment: "Module function " + a.Name + " is set to execute", Apply: func(ctx context.Context) (state.Done, error) {
		args, kwargs, missing := namedArguments(f.Signature(), a.Rest)
		if len(missing) > 0 {
			return state.Done{Failed: true, Comment: "The following arguments are missing: " + strings.Join(missing, " ")}, nil
		}
		returned, err := callAs(ctx, call, f, a.Runas, args, kwargs)
		if err != nil {
			return state.Done{Failed: true, Comment: fmt.Sprintf("Module function %s threw an exception. Exception: %v", a.Name, err)}, nil
		}
		return state.Done{Failed: !succeeded(returned), Comment: "Module function " + a.Name + " executed", Changes: value.DictOf("ret", returned)}, nil
	}}, nil
}

// namedArguments picks a function's arguments. Those that the engine would take for its own are written m_name and so on.
func namedArguments(sig *bind.Signature, given *value.Dict) (args []any, kwargs *value.Dict, missing []string) {
	kwargs = value.NewDict(given.Len())
	for _, field := range sig.Fields {
		key := field.Name
		if key == "name" || key == "names" || key == "fun" || key == "state" || key == "saltenv" {
			key = "m_" + key
		}
		val, ok := given.Lookup(key)
		switch {
		case sig.TakesArgs() && !field.KeywordOnly && ok:
			args = append(args, val)
		case sig.TakesArgs() && !field.KeywordOnly && !field.Required:
			args = append(args, field.Default)
		case ok:
			kwargs.Set(field.Name, val)
		case field.Required:
			missing = append(missing, key)
		}
	}
	if sig.TakesArgs() {
		for _, key := range []string{"args", "arg", "m_names"} {
			args = append(args, given.List(key).Items()...)
		}
	}
	if !sig.Has("kwargs") {
		kwargs.Update(given.Dict("kwargs"))
	}
	return args, kwargs, missing
}

// runListed is the newer style: each key is a function, with a list of its arguments.
func (m *Module) runListed(call fn.Call, a runArgs) state.Plan {
	var known, unknown []string
	for key := range a.Rest.Named() {
		name, _, _ := strings.Cut(key, ":")
		if _, ok := m.funcs.Lookup(name); ok {
			known = append(known, name)
		} else {
			unknown = append(unknown, name)
		}
	}
	plan := state.Plan{Extra: value.DictOf("name", a.Rest.Keys())}
	if len(unknown) > 0 {
		plan.Failed, plan.Comment = true, fmt.Sprintf("Unavailable function%s: %s.", plural(unknown), strings.Join(unknown, ", "))
		return plan
	}
	plan.Comment = fmt.Sprintf("Function%s %s to be executed.", plural(known), strings.Join(known, ", "))
	plan.Apply = func(ctx context.Context) (state.Done, error) { return m.callListed(ctx, call, a), nil }
	return plan
}

func plural(names []string) string {
	if len(names) > 1 {
		return "s"
	}
	return ""
}

func (m *Module) callListed(ctx context.Context, call fn.Call, a runArgs) state.Done {
	var failures, successes []string
	changes := value.NewDict(a.Rest.Len())
	for key, written := range a.Rest.Named() {
		name, _, _ := strings.Cut(key, ":")
		f, _ := m.funcs.Lookup(name)
		args, kwargs := listedArguments(written)
		returned, err := callAs(ctx, call, f, a.Runas, args, kwargs)
		switch {
		case err != nil:
			failures = append(failures, fmt.Sprintf("'%s' failed: %v", key, err))
		case returned == false:
			failures = append(failures, fmt.Sprintf("'%s': False", key))
		case !succeeded(returned):
			failures = append(failures, fmt.Sprintf("'%s' failed: %s", key, commentOf(returned, "(error message N/A)")))
		default:
			successes = append(successes, key+": "+commentOf(returned, "Success"))
			changes.Set(key, returned)
		}
	}
	return state.Done{Failed: len(failures) > 0, Comment: strings.Join(append(failures, successes...), ", "), Changes: changes}
}

func listedArguments(written any) (args []any, kwargs *value.Dict) {
	items, isList := written.(*value.List)
	if !isList && written != nil {
		items = value.ListOf(written)
	}
	kwargs = value.NewDict(0)
	for _, item := range items.Items() {
		if keywords, ok := item.(*value.Dict); ok {
			kwargs.Update(keywords)
		} else {
			args = append(args, item)
		}
	}
	return args, kwargs
}

func callAs(ctx context.Context, call fn.Call, f fn.Func, user string, args []any, kwargs *value.Dict) (any, error) {
	switch {
	case user == "" || kwargs.Has("runas") || user == call.Grains.Text("username"):
	case f.Signature().Has("runas"):
		kwargs.Set("runas", user)
	default:
		return nil, errors.New("runas: Brine cannot run this function as another user")
	}
	result, err := f.Call(ctx, call, args, kwargs)
	return result.Value, err
}

func commentOf(returned any, fallback string) string {
	dict, ok := returned.(*value.Dict)
	if !ok {
		return value.Str(returned)
	}
	if comment, ok := dict.Lookup("comment"); ok {
		return value.Str(comment)
	}
	return fallback
}

// succeeded is false for False, and for a mapping that holds a false result or a retcode at any depth.
func succeeded(returned any) bool {
	dict, _ := returned.(*value.Dict)
	for key, val := range dict.All() {
		inner, nested := val.(*value.Dict)
		if key == "result" && val == false || key == "retcode" && !value.Equal(val, int64(0)) || nested && !succeeded(inner) {
			return false
		}
	}
	return returned != false
}
