package state

import (
	"context"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/top"
	"brine/internal/value"
)

// Loader renders SLS files, with all that they include, to high data.
type Loader struct {
	Tree top.Tree
	// AutoOrder makes states run in the order in which they are written.
	AutoOrder bool
}

// Load renders the assigned files. The error is Problems.
func (l Loader) Load(ctx context.Context, call fn.Call, assigned []top.Assignment) (*value.Dict, error) {
	job, high := l.start(ctx, call, assigned), value.NewDict(0)
	for _, a := range assigned {
		for _, glob := range a.Names {
			job.each(a.Env, glob, func(found *value.Dict) { job.merge(high, found) }, func() {
				if !job.hasEnv(a.Env) {
					job.problems.addf("No matching salt environment for environment '%s' found", a.Env)
				}
				job.problems.addf("No matching sls found for '%s' in env '%s'", glob, a.Env)
			})
		}
	}
	if extensions := high.List(extendKey); extensions != nil {
		high.Set(extendKey, oneByOne(extensions))
	}
	return high, job.problems.orNil()
}

// LoadText is Load for one file that is not in the tree, though its includes are.
func (l Loader) LoadText(ctx context.Context, call fn.Call, env, name, text string) (*value.Dict, error) {
	job := l.start(ctx, call, nil)
	high := job.render(env, name, fileserver.SLS{Path: name, Text: text})
	return high, job.problems.orNil()
}

// loading is one call of a Loader.
type loading struct {
	Loader
	ctx      context.Context
	call     fn.Call
	assigned []top.Assignment
	done     map[[2]string]bool
	order    int64
	problems Problems
}

func (l Loader) start(ctx context.Context, call fn.Call, assigned []top.Assignment) *loading {
	return &loading{Loader: l, ctx: ctx, call: call, assigned: assigned, done: map[[2]string]bool{}, order: FirstOrder}
}

func (l *loading) hasEnv(env string) bool {
	envs, _ := l.Tree.Files.Envs(l.ctx, l.call)
	return env == "base" || slices.Contains(envs, env) || slices.Contains(envs, "__env__")
}

// each renders the files that a glob names, except those that the run has already.
func (l *loading) each(env, glob string, found func(*value.Dict), missing func()) {
	names, err := l.Tree.Expand(l.ctx, l.call, env, glob)
	if err != nil {
		l.problems.addf("Listing the SLS files of '%s' failed: %v", env, err)
		return
	}
	for _, sls := range names {
		if l.done[[2]string{env, sls}] {
			continue
		}
		switch file, exists, err := l.Tree.Find(l.ctx, l.call, env, sls); {
		case err != nil:
			l.problems.addf("Reading SLS '%s:%s' failed: %v", env, sls, err)
		case !exists:
			missing()
		default:
			l.done[[2]string{env, sls}] = true
			found(l.render(env, sls, file))
		}
	}
}

func (l *loading) render(env, sls string, file fileserver.SLS) *value.Dict {
	data, err := l.Tree.Render(l.ctx, l.call, env, sls, file, nil)
	high, isMapping := data.(*value.Dict)
	switch {
	case err != nil:
		l.problems.addf("Rendering SLS '%s:%s' failed: %v", env, sls, err)
	case !isMapping && value.Truth(data):
		l.problems.addf("SLS %s does not render to a dictionary", sls)
	}
	if err != nil || !isMapping {
		return value.NewDict(0)
	}
	includes := l.takeList(high, "include", "Include", sls)
	l.takeExtend(high, sls, env)
	if excludes := l.takeList(high, "exclude", "Exclude", sls); excludes != nil {
		appendTo(high, excludeKey, excludes.Items()...)
	}
	l.problems = append(l.problems, normalize(high, sls, env)...)
	own := high.Copy()
	for _, item := range includes.Items() {
		l.include(high, item, env, sls, file)
	}
	if l.AutoOrder {
		l.order = Number(own, l.order)
	}
	return high
}

func (l *loading) takeList(high *value.Dict, key, title, sls string) *value.List {
	v, present := high.Delete(key)
	list, ok := v.(*value.List)
	if present && !ok {
		l.problems.addf("%s Declaration in SLS %s is not formed as a list", title, sls)
	}
	return list
}

func (l *loading) takeExtend(high *value.Dict, sls, env string) {
	v, present := high.Delete("extend")
	if !present {
		return
	}
	extension, ok := v.(*value.Dict)
	if !ok {
		l.problems.addf("Extension value in SLS '%s' is not a dictionary", sls)
		return
	}
	for id, v := range extension.Named() {
		if body, ok := v.(*value.Dict); ok {
			stamp(body, sls, env)
			splitFunctions(body)
		} else {
			l.problems.addf("Extension name '%s' in SLS '%s' is not a dictionary", id, sls)
		}
	}
	appendTo(high, extendKey, extension)
}

func (l *loading) include(high *value.Dict, item any, env, sls string, file fileserver.SLS) {
	from, name := env, value.Str(item)
	if key, val, ok := argument(item); ok {
		from, name = key, value.Str(val)
	}
	if rest := strings.TrimLeft(name, "."); rest != name {
		parents, up := top.Package(sls, file), len(name)-len(rest)-1
		if up > len(parents) {
			l.problems.addf("Attempted relative include of '%s' within SLS '%s:%s' goes beyond top level package ", name, env, sls)
			return
		}
		name = strings.Join(append(parents[:len(parents)-up], rest), ".")
	}
	if from == "_xenv" {
		from = l.envHolding(name, env)
	}
	l.each(from, name, func(included *value.Dict) {
		for _, body := range bodies(included) {
			appendTo(body, includedKey, sls)
		}
		l.merge(high, included)
	}, func() {
		switch {
		case !l.hasEnv(from):
			l.problems.addf("Nonexistent saltenv '%s' found in include of '%s' within SLS '%s:%s'", from, name, env, sls)
		case slices.ContainsFunc(l.assigned, func(a top.Assignment) bool { return a.Env == from }):
			l.problems.addf("Specified SLS %s in saltenv %s is not available on the salt master or through a configured fileserver", name, from)
		default:
			l.problems.addf("Unknown include: Specified SLS %s: %s is not available on the salt master in saltenv(s): %s ", from, name, from)
		}
	})
}

// envHolding picks the environment for an include from "_xenv": any of the run's, the includer's own first.
func (l *loading) envHolding(name, own string) string {
	var envs []string
	for _, a := range l.assigned {
		if _, exists, _ := l.Tree.Find(l.ctx, l.call, a.Env, name); exists {
			envs = append(envs, a.Env)
		}
	}
	if len(envs) == 0 || slices.Contains(envs, own) {
		return own
	}
	if len(envs) > 1 {
		l.problems.addf("Ambiguous include: Specified SLS _xenv: %s is available on the salt master in multiple available saltenvs: %s",
			name, strings.Join(envs, ", "))
	}
	return envs[0]
}

func (l *loading) merge(into, from *value.Dict) {
	for _, key := range []string{extendKey, excludeKey} {
		if list := from.List(key); list != nil {
			from.Delete(key)
			appendTo(into, key, list.Items()...)
		}
	}
	for id, v := range from.All() {
		if old, taken := into.Lookup(id); taken && !value.Equal(old, v) {
			first, second := into.Dict(id), from.Dict(id)
			l.problems.addf("Detected conflicting IDs, SLS IDs need to be globally unique.\n    "+
				"The conflicting ID is '%s' and is found in SLS '%s:%s' and SLS '%s:%s'",
				value.Str(id), first.Text(envKey), first.Text(slsKey), second.Text(envKey), second.Text(slsKey))
		}
		into.Set(id, v)
	}
}

// oneByOne gives each extended ID a mapping of its own, the form that state.show_sls prints.
func oneByOne(extensions *value.List) *value.List {
	flat := value.NewList(extensions.Len())
	for _, item := range extensions.Items() {
		extension, _ := item.(*value.Dict)
		for id, body := range extension.All() {
			flat.Append(value.DictOf(id, body))
		}
	}
	return flat
}

// appendTo adds items to the list under key, which it makes if need be.
func appendTo(dict *value.Dict, key string, items ...any) {
	if list := dict.List(key); list != nil {
		list.Append(items...)
	} else {
		dict.Set(key, value.ListFrom(items))
	}
}

// Exclude leaves SLS files ("name" or {sls: name}) and IDs ({id: name}) out of high data's run.
func Exclude(high *value.Dict, items ...any) {
	if len(items) > 0 {
		appendTo(high, excludeKey, items...)
	}
}
