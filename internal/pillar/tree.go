package pillar

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/render"
	"brine/internal/top"
	"brine/internal/value"
)

// environment renders the files of one pillar environment.
type environment struct {
	*compilation
	name string
	// mayLack holds the names under "ignore_missing: True".
	mayLack map[string]bool
	// rendered holds each file's own data, which stands in when it is included again.
	rendered map[string]*value.Dict
}

func (c *compilation) addTree(pillar, known *value.Dict) {
	rules := c.rules()
	for _, assigned := range c.assign(rules, known) {
		env := environment{compilation: c, name: assigned.Env, mayLack: map[string]bool{}, rendered: map[string]*value.Dict{}}
		for _, rule := range rules {
			if rule.Env == env.name && value.Truth(rule.Option("ignore_missing")) {
				for _, item := range rule.Items {
					env.mayLack[value.Str(item)] = true
				}
			}
		}
		for i, glob := range assigned.Names {
			if slices.Contains(assigned.Names[:i], glob) {
				continue
			}
			for _, sls := range env.expand(glob) {
				c.merge(pillar, env.load(sls, nil))
			}
		}
	}
}

func (e environment) expand(glob string) []string {
	names, err := e.tree.Expand(e.ctx, e.call, e.name, glob)
	if err != nil {
		e.renderFailed("SLS '"+glob+"'", err)
	}
	return names
}

// load returns a file's data merged with that of its includes, or nil.
func (e environment) load(sls string, vars *value.Dict) *value.Dict {
	file, exists, err := e.tree.Find(e.ctx, e.call, e.name, sls)
	if err == nil && !exists {
		e.missing(sls)
		return nil
	}
	var rendered any
	if err == nil {
		rendered, err = e.tree.Render(e.ctx, e.call, e.name, sls, file, vars)
	}
	data, isMapping := rendered.(*value.Dict)
	switch {
	case err != nil:
		e.renderFailed("SLS '"+sls+"'", err)
	case !isMapping && value.Truth(rendered):
		e.failf("SLS '%s' does not render to a dictionary", sls)
	}
	if err != nil || !isMapping {
		e.rendered[sls] = nil
		return nil
	}
	written, includes := data.Delete("include")
	e.rendered[sls] = value.Clone(data)
	if list, ok := written.(*value.List); ok {
		return e.withIncludes(data, list, top.Package(sls, file), vars)
	}
	if includes {
		e.failf("Include Declaration in SLS '%s' is not formed as a list", sls)
	}
	return data
}

func (e environment) missing(sls string) {
	switch {
	case e.mayLack[sls]:
	case len(e.roots.Dirs(e.name)) == 0:
		e.failf("No matching pillar environment for environment '%s' found", e.name)
	default:
		e.failf("Specified SLS '%s' in environment '%s' is not available on the salt master", sls, e.name)
	}
}

func (e environment) withIncludes(own *value.Dict, includes *value.List, pkg []string, vars *value.Dict) *value.Dict {
	merged := value.NewDict(own.Len())
	if e.cfg.PillarIncludesOverride {
		merged = own
	}
	for _, item := range includes.Items() {
		name, key := value.Str(item), ""
		entry, _ := item.(*value.Dict)
		for written := range entry.Named() {
			options := entry.Dict(written)
			name, key, vars = written, options.Text("key"), options.Dict("defaults") // as in Salt, plain entries after it get them too
			break
		}
		names := e.expand(e.absolute(name, pkg))
		// Salt goes through the files of an absolute entry twice, so their own data wins over all that they include.
		if !strings.HasPrefix(name, ".") && (len(names) > 1 || e.cfg.PillarIncludesOverride) {
			names = slices.Concat(names, names)
		}
		for _, sls := range names {
			data, again := e.rendered[sls]
			if again {
				data = value.Clone(data)
			} else {
				data = e.load(sls, vars)
			}
			e.merge(merged, nest(data, key))
		}
	}
	if !e.cfg.PillarIncludesOverride {
		e.merge(merged, own)
	}
	return merged
}

// absolute resolves a relative include. Salt also finds ".name" at the top of the tree, so that is the fallback.
func (e environment) absolute(name string, pkg []string) string {
	rest := strings.TrimLeft(name, ".")
	up := len(name) - len(rest) - 1
	if up < 0 || up > len(pkg) {
		return strings.ReplaceAll(rest, "/", ".")
	}
	beside := strings.Join(append(slices.Clone(pkg[:len(pkg)-up]), rest), ".")
	exists := func(sls string) bool {
		_, found, _ := e.tree.Find(e.ctx, e.call, e.name, sls)
		return found
	}
	if !exists(beside) && exists(rest) {
		return rest
	}
	return beside
}

// nest places data under a path such as "a:b".
func nest(data *value.Dict, path string) *value.Dict {
	if path == "" || data.Len() == 0 {
		return data
	}
	for _, key := range slices.Backward(strings.Split(path, ":")) {
		data = value.DictOf(key, data)
	}
	return data
}

// renderFailed tells the minion which file failed, and only the log why: the cause can quote other minions' secrets.
func (c *compilation) renderFailed(what string, err error) {
	cause := err.Error()
	if failure, ok := errors.AsType[*render.Error](err); ok {
		if cause = failure.File + ": " + failure.Cause; failure.Line > 0 {
			cause = fmt.Sprintf("%s, line %d: %s", failure.File, failure.Line, failure.Cause)
		}
	}
	c.log.Error("Rendering "+what+" of the pillar failed", "minion", c.ID, "err", cause)
	message := fmt.Sprintf("Rendering %s failed. Please see master log for details.", what)
	if !c.cfg.PillarSafeRenderError {
		message = fmt.Sprintf("Rendering %s failed, render error:\n%v", what, err)
	}
	c.errors = append(c.errors, message)
}
