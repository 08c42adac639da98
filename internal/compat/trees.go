package compat

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/mod/saltutil"
	"brine/internal/render"
	"brine/internal/site"
)

// masterDirs hold the Python that a master loads.
var masterDirs = strings.Fields("_runners _wheel _pillar _tops _auth _tokens _fileserver _cache _queues _roster _netapi _thorium")

// sharedDirs hold the Python that a master and its minions may both load.
var sharedDirs = strings.Fields("_renderers _returners _engines _output _sdb")

// source is a file of a tree, to be read through files.
type source struct {
	files *fileserver.Client
	ref   fileserver.Ref
}

// nameOf is a file's path if it is this machine's own, and else its URL.
func (c *Checker) nameOf(ref fileserver.Ref, located string) string {
	switch {
	case c.Files == nil || located != c.Files.CachePath(ref):
		return located
	case ref.Saltenv == "base":
		return ref.URL()
	}
	return ref.URL() + "?saltenv=" + ref.Saltenv
}

func (c *Checker) list(files *fileserver.Client) (all []source, err error) {
	envs, err := files.Envs(c.ctx, c.call)
	if err != nil {
		return nil, err
	}
	for _, saltenv := range envs {
		paths, err := files.Files(c.ctx, c.call, saltenv, "")
		if err != nil {
			return nil, err
		}
		for _, file := range paths {
			if !strings.HasPrefix(file, ".git/") && !strings.Contains(file, "/.git/") {
				all = append(all, source{files, fileserver.Ref{Saltenv: saltenv, Path: file}})
			}
		}
	}
	return all, nil
}

// listServed lists the state tree, and takes note of the site's own code in it.
func (c *Checker) listServed(local bool) (served []source) {
	err := errors.New("the master is not asked while the configuration blocks")
	if c.Files != nil {
		served, err = c.list(c.Files)
	}
	if err != nil {
		c.Files = nil
		c.add(place{"salt://", c.self}, 0, Blocks, "the state tree was not checked: %v", err)
	}
	for _, s := range served {
		if strings.HasPrefix(s.ref.Path, "_") {
			c.checkCustom(s, local)
		}
	}
	return served
}

func (c *Checker) checkCustom(s source, local bool) {
	dir, _, _ := strings.Cut(s.ref.Path, "/")
	kind, name, mayRun := site.Identify(s.ref.Path)
	if !mayRun && !site.IsPython(s.ref.Path) {
		return
	}
	at := place{c.nameOf(s.ref, c.Files.CachePath(s.ref)), OnMinions}
	if local {
		at.file, _ = s.files.Locate(c.ctx, c.call, s.ref) // it has just been listed
	}
	if mayRun {
		if info, err := s.files.Peek(c.ctx, c.call, s.ref); err == nil && info.Mode()&0o111 != 0 {
			c.programs[kind+"."+name] = true
			c.add(at, 0, Differs, "this executable will be run as one of the site's %s; Salt ignores it", kind)
		}
		return
	}
	onMaster := slices.Contains(masterDirs, dir)
	if c.self == OnMaster && (onMaster || slices.Contains(sharedDirs, dir)) {
		c.add(place{at.file, OnMaster}, 0, Unsupported, "custom Python is not supported")
	}
	if !onMaster && saltutil.IsCustomDir(dir) || c.self == OnMinions && local && (dir == "_pillar" || dir == "_tops") {
		c.add(at, 0, Unsupported, "custom Python is not supported")
	}
}

// open returns a file's text, unless it has been checked.
func (c *Checker) open(s source, on Scope) (at place, text string, ok bool) {
	located, err := s.files.Locate(c.ctx, c.call, s.ref)
	if errors.Is(err, fs.ErrNotExist) {
		return at, "", false // a name that only a run can resolve
	}
	var content []byte
	if at = (place{s.ref.URL(), on}); err == nil {
		if at.file = c.nameOf(s.ref, located); c.read[at.file] {
			return at, "", false
		}
		c.read[at.file] = true
		content, err = os.ReadFile(located)
	}
	if err != nil {
		c.add(at, 0, Blocks, "the file was not checked: %v", err)
	}
	return at, string(content), err == nil
}

func (c *Checker) checkPillarRoots() {
	roots := fileserver.NewRoots(fileserver.RootsOptions{Envs: c.cfg.PillarRoots})
	all, _ := c.list(fileserver.NewLocal(roots, fileserver.ClientOptionsOf(c.cfg))) // local listings do not fail
	for _, s := range all {
		if !isSLS(s.ref.Path) {
			continue
		}
		if at, text, ok := c.open(s, c.self); ok && c.checkRendering(s, at, text, true) {
			c.checkSensors(place{at.file, OnMinions}, outline(withoutJinja(text)))
		}
	}
	c.checkTemplates(all, c.self)
}

func (c *Checker) checkServed(served []source) {
	for _, s := range served {
		if !isSLS(s.ref.Path) {
			continue
		}
		at, text, ok := c.open(s, OnMinions)
		if !ok {
			continue
		}
		var declared []declaration
		if name := path.Base(s.ref.Path); name != "top.sls" && name != path.Base(c.cfg.StateTop) {
			declared = declarations(outline(withoutJinja(text)))
		}
		if slices.ContainsFunc(declared, declaration.isStep) {
			if c.self != OnMaster && at.file == c.nameOf(s.ref, c.Files.CachePath(s.ref)) {
				continue // the master's to run
			}
			at.on = c.self
		}
		if c.checkRendering(s, at, text, true) {
			for _, d := range declared {
				c.checkState(s, at, d)
			}
		}
	}
	c.checkTemplates(served, OnMinions)
}

func isSLS(file string) bool { return strings.HasSuffix(file, ".sls") }

// checkTemplates covers the files that only a computed name leads to.
func (c *Checker) checkTemplates(all []source, on Scope) {
	for _, s := range all {
		if slices.Contains([]string{".jinja", ".jinja2", ".j2"}, path.Ext(s.ref.Path)) {
			c.checkTemplate(s, on)
		}
	}
}

func (c *Checker) checkTemplate(s source, on Scope) {
	if at, text, ok := c.open(s, on); ok {
		c.checkRendering(s, at, text, false)
	}
}

// checkRendering covers a file's renderers, its Jinja and what that imports. It reports whether the renderers are Brine's.
func (c *Checker) checkRendering(s source, at place, text string, sls bool) bool {
	req := render.Request{Name: at.file, Text: text, Saltenv: s.ref.Saltenv, SLS: s.ref.Path}
	if !sls { // in a template, a first line of #! names no renderer
		req.SLS, req.Pipeline, req.Text = "", "jinja", strings.Replace(text, "#!", "##", 1)
	}
	review, err := c.Renderer.Check(req)
	if failure, placed := errors.AsType[*render.Error](err); placed && failure.Line > 0 {
		c.add(at, failure.Line, Unsupported, "%s", failure.Cause)
	} else if err != nil {
		c.add(at, 1, Unsupported, "%v", err)
		return false
	}
	for _, use := range review.Functions {
		c.checkFunction(at, use.Line, use.Name)
	}
	for _, imported := range syntax().imported.FindAllStringSubmatch(text, -1) {
		name := imported[1]
		if strings.HasPrefix(name, ".") {
			name = path.Join(path.Dir(s.ref.Path), name)
		}
		if !isSLS(name) {
			c.checkTemplate(source{s.files, fileserver.Ref{Saltenv: s.ref.Saltenv, Path: name}}, at.on)
		}
	}
	return true
}
