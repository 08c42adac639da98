package state

import (
	"fmt"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// IsKeyword reports whether a key of low data is the engine's, not an argument of the state's function.
func IsKeyword(key string) bool {
	switch key {
	case "state", "fun", "order", "failhard", "parallel", "retry", "onlyif", "unless", "creates", "check_cmd",
		"cmd_opts_exclude", "onfail_stop", "listen_in", "fire_event", "no_log", "saltenv", "aggregate",
		"runas", "runas_password", "umask", "reload_modules", "force_reload_modules", "reload_grains", "reload_pillar":
		return true
	}
	return isPrivate(key) || isRequisite(key) || isReversed(key)
}

// guardOptions are the arguments that the commands of onlyif and unless share with their state.
var guardOptions = []string{"cwd", "root", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"}

// commandless are the state modules that start no commands, so that runas means nothing to them in Salt either.
var commandless = []string{"test", "file", "ini", "host", "grains", "environ", "event", "schedule", "beacon", "http", "ssh_auth", "salt"}

// arguments picks from a chunk's low data what its function takes.
func (r *run) arguments(call fn.Call, f Func, inv invocation) (kwargs *value.Dict, warnings []string, err error) {
	c, sig := inv.chunk, f.Signature()
	kwargs = value.NewDict(c.Low.Len())
	var unknown []string
	for key, val := range c.Low.Named() {
		switch {
		case sig.Has(key):
			kwargs.Set(key, val)
		case lacking(call, c, key, val):
			return nil, nil, fmt.Errorf("%s: Brine does not support this argument for %s", key, c.Function())
		case IsKeyword(key):
		case sig.TakesKwargs():
			kwargs.Set(key, val)
		case key == "name" || inv.watch:
		case slices.Contains(guardOptions, key) && (c.Low.Has("onlyif") || c.Low.Has("unless")) && !f.strict:
		default:
			unknown = append(unknown, "'"+key+"'")
		}
	}
	if len(unknown) > 0 && f.strict {
		return nil, nil, &bind.ArgError{Err: fmt.Errorf("%s for '%s'", invalidKeywords(unknown), c.Function())}
	}
	for _, key := range unknown {
		warnings = append(warnings, fmt.Sprintf("%s is not an argument of '%s' and was ignored", key, c.Function()))
	}
	if sig.Has("__lowstate__") {
		kwargs.Set("__lowstate__", r.lowstate())
	}
	if inv.watch && sig.Has("sfun") {
		kwargs.Set("sfun", c.Fun)
	}
	if inv.watch && sig.Has("__changed__") {
		kwargs.Set("__changed__", value.ListFrom(inv.changed))
	}
	return kwargs, warnings, nil
}

// Refuses reports whether a state fails if the argument has a value that would have an effect.
func (f Func) Refuses(key string) bool {
	if sig := f.Signature(); sig.Has(key) {
		return slices.ContainsFunc(sig.Fields, func(field bind.Field) bool { return field.Name == key && field.Unsupported })
	}
	return slices.Contains(lackedKeywords, key)
}

// Ignores reports whether neither the function nor the engine has a use for an argument.
func (f Func) Ignores(key string) bool {
	sig := f.Signature()
	taken := sig.Has(key) || sig.TakesKwargs() || f.watch != nil && f.watch.Signature().Has(key)
	return !taken && !IsKeyword(key) && key != "name" && key != "names" && !slices.Contains(guardOptions, key)
}

var lackedKeywords = []string{"provider", "beacon"}

// lacking reports whether a key asks Salt's engine for something that this one cannot do.
func lacking(call fn.Call, c *Chunk, key string, val any) bool {
	switch {
	case slices.Contains(lackedKeywords, key):
		return value.Truth(val)
	case key == "runas":
		starts := !slices.Contains(commandless, c.State) || c.Function() == "file.patch"
		return starts && value.Truth(val) && value.Str(val) != call.Grains.Text("username")
	}
	return false
}

func invalidKeywords(keys []string) string {
	last := len(keys) - 1
	if last == 0 {
		return keys[0] + " is an invalid keyword argument"
	}
	return strings.Join(keys[:last], ", ") + " and " + keys[last] + " are invalid keyword arguments"
}
