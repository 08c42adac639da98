package render

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"brine/internal/jinja"
	"brine/internal/value"
)

// variables returns what a template starts with.
func (j *job) variables() *value.Dict {
	vars := value.NewDict(16 + j.req.Context.Len())
	vars.Set("salt", &functions{job: j})
	vars.Set("grains", orEmpty(j.call.Grains))
	vars.Set("pillar", orEmpty(j.call.Pillar))
	vars.Set("proxy", value.NewDict(0))
	vars.Set("opts", orEmpty(j.call.Opts))
	vars.Set("saltenv", j.req.Saltenv)
	vars.Set("sls", j.req.SLS)
	addPaths(vars, j.req.Path, cmp.Or(j.req.Context.Text("sls"), j.req.SLS))
	vars.Update(j.req.Context)
	return vars
}

func orEmpty(dict *value.Dict) *value.Dict {
	if dict == nil {
		return value.NewDict(0)
	}
	return dict
}

// addPaths sets the variables that tell a file where it is.
func addPaths(vars *value.Dict, file, sls string) {
	dir := strings.TrimRight(strings.ReplaceAll(sls, ".", "/"), "/")
	if file != "" {
		name := sls // of a template that is not an SLS file, this is its path
		switch {
		case sls == "":
			name = path.Base(file)
		case strings.HasSuffix(file, dir+".sls"):
			name = dir + ".sls"
		case strings.HasSuffix(file, dir+"/init.sls"):
			name = dir + "/init.sls"
		}
		dir = strings.TrimPrefix(path.Dir(name), ".")
		vars.Set("tplpath", file)
		vars.Set("tplfile", name)
		vars.Set("tpldir", path.Dir(name))
		vars.Set("tpldot", strings.ReplaceAll(dir, "/", "."))
	}
	vars.Set("slspath", dir)
	vars.Set("slsdotpath", strings.ReplaceAll(dir, "/", "."))
	vars.Set("slscolonpath", strings.ReplaceAll(dir, "/", ":"))
	vars.Set("sls_path", strings.ReplaceAll(dir, "/", "_"))
}

func addGlobals(env *jinja.Env) {
	l := env.Globals
	l.Add("odict(*source, **entries)", 0, func(c *jinja.Call) any {
		return c.Invoke(l["dict"], c.Rest, c.Keywords).(*value.Dict).MarkOrdered()
	})
	l.Add("raise(msg)", 0, func(c *jinja.Call) any {
		c.Check(errors.New(c.Text(0)))
		return nil
	})
	l.Add("show_full_context()", 0, func(c *jinja.Call) any {
		vars := c.Vars()
		vars.Delete("salt")
		return vars
	})
	l.Add("ifelse(*args, **kwargs)", 0, func(c *jinja.Call) any { return callSalt(c, "match.ifelse", c.Rest, c.Keywords) })
	env.Tests.Add("list(value)", jinja.Shallow, isList)
}

func isList(c *jinja.Call) any {
	if c.Lazy() != "" {
		return false
	}
	list, ok := c.Args[0].(*value.List)
	return ok && !list.IsTuple()
}
