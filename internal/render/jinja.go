package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"brine/internal/jinja"
	"brine/internal/value"
)

// environment is Jinja with what Salt adds to it.
var environment = sync.OnceValue(func() *jinja.Env {
	env := jinja.NewEnv()
	env.Display = display
	for _, add := range []func(*jinja.Env){
		addSerializers, addGlobals, addTextFilters, addDataFilters, addHostFilters, addNetworkFilters,
	} {
		add(env)
	}
	return env
})

// compileMain compiles the request's own text, by the options that hold for it.
func (j *job) compileMain(text string) error {
	if err := checkEncoding(text); err != nil {
		return j.failure(0, err)
	}
	text, err := j.chooseSyntax(text)
	if err != nil {
		return j.failure(0, err)
	}
	template, err := j.cache.compile(text, j.syntax)
	if err != nil {
		return j.jinjaError(err)
	}
	j.main = &jinja.File{Template: template, Name: j.req.name()}
	return nil
}

func (j *job) runJinja(text string) (string, error) {
	if depthOf(j.ctx) > maxDepth {
		return "", j.failure(0, fmt.Errorf("templates are rendered inside one another more than %d deep", maxDepth))
	}
	if err := j.compileMain(text); err != nil {
		return "", err
	}
	vars := j.variables()
	j.dirs = map[*jinja.File]string{j.main: vars.Text("tpldir")}
	j.files = map[[2]string]*jinja.File{}
	out, err := jinja.Render(j.ctx, j.main, jinja.Options{
		Vars: vars, Load: j.load, Untrusted: j.req.Untrusted, Lenient: j.opts.AllowUndefined, MaxSteps: j.opts.MaxSteps, Host: j,
	})
	if err != nil {
		return "", j.jinjaError(err)
	}
	if j.output = out; strings.HasSuffix(text, "\n") {
		return out.Text + "\n", nil
	}
	return out.Text, nil
}

// load finds an imported file. A relative name starts where Salt starts, at the
// last file that was named in full, and failing that beside the importing file.
func (j *job) load(name string, from *jinja.File) (*jinja.File, error) {
	source, candidates := j.req.Source, []string{name}
	if source == nil {
		source = j.opts.Source
	}
	dir := path.Dir(name)
	if strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		dir = j.dirs[from]
		candidates = slices.Compact([]string{path.Join(dir, name), path.Join(path.Dir(from.Name), name)})
	}
	for _, candidate := range candidates {
		if source == nil || !fs.ValidPath(path.Clean(candidate)) {
			continue
		}
		if file := j.files[[2]string{candidate, dir}]; file != nil {
			return file, nil
		}
		text, err := source.ReadTemplate(j.ctx, j.call, j.req.Saltenv, candidate)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		return j.imported(candidate, dir, strings.TrimPrefix(text, byteOrderMark))
	}
	return nil, fs.ErrNotExist
}

func (j *job) imported(name, dir, text string) (*jinja.File, error) {
	if err := checkEncoding(text); err != nil {
		return nil, err
	}
	template, err := j.cache.compile(text, j.syntax)
	if err != nil {
		return jinja.Unreadable(name, text), err
	}
	dotted := strings.ReplaceAll(strings.TrimPrefix(dir, "."), "/", ".")
	file := &jinja.File{Template: template, Name: name, Vars: value.DictOf("tplfile", name, "tpldir", dir, "tpldot", dotted)}
	j.dirs[file], j.files[[2]string{name, dir}] = dir, file
	return file, nil
}

func (j *job) jinjaError(err error) error {
	failed, ok := errors.AsType[*jinja.Error](err)
	if !ok {
		return j.failure(0, err)
	}
	prefix := map[jinja.Kind]string{
		jinja.KindSyntax: "Jinja syntax error: ", jinja.KindUndefined: "Jinja variable ",
		jinja.KindValue: "Jinja error: ", jinja.KindLimit: "Jinja error: ",
		jinja.KindHost: "Problem running salt function in Jinja template: ",
	}[failed.Kind]
	e := &Error{Cause: prefix + failed.Err.Error(), err: failed.Err}
	places := slices.Insert(failed.Chain, 0, failed.Place)
	if failed.Line == 0 && len(places) > 1 { // the data in an imported file
		e.Cause, places = e.Cause+" in "+failed.File.Name, places[1:]
	}
	places = slices.Compact(places)
	j.locate(e, places[0])
	for _, caller := range places[1:] {
		e.Chain = append(e.Chain, j.placeOf(caller))
	}
	return e
}

func (j *job) placeOf(place jinja.Place) Place {
	if place.File != nil && place.File != j.main {
		return Place{File: place.File.Name, Line: place.Line}
	}
	if j.header > 0 && place.Line >= j.header {
		place.Line++
	}
	return Place{File: j.req.name(), Line: place.Line}
}

func (j *job) locate(e *Error, place jinja.Place) {
	found, text := j.placeOf(place), j.req.Text
	if place.File != nil && place.File != j.main {
		text = place.File.Text()
	}
	e.File, e.Line, e.Excerpt, e.imported = found.File, found.Line, excerpt(text, found.Line), found.File != j.req.name()
}
