package compat

import (
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/mod/salt"
	"brine/internal/state"
)

// declaration is one state of an SLS file, as far as it is written out.
type declaration struct {
	line         int
	id, function string
	args         []*entry
}

func (d declaration) isStep() bool { return strings.HasPrefix(d.function, "salt.") }

// arg returns an argument's value, or "".
func (d declaration) arg(key string) string {
	for _, e := range d.args {
		if e.key == key {
			return e.value
		}
	}
	return ""
}

func (d declaration) name() string {
	if name := d.arg("name"); name != "" {
		return name
	}
	return d.id
}

// declarations finds the states in each of the forms that Salt takes.
func declarations(root *entry) (all []declaration) {
	for _, id := range root.children {
		switch {
		case id.item || id.key == "include" || id.key == "exclude":
		case id.key == "extend":
			all = append(all, declarations(id)...)
		case isFunctionName(id.value):
			all = append(all, declaration{line: id.line, id: id.key, function: id.value})
		default:
			for _, body := range id.children {
				if d, ok := declarationOf(id.key, body); ok {
					all = append(all, d)
				}
			}
		}
	}
	return all
}

func declarationOf(id string, body *entry) (d declaration, ok bool) {
	d = declaration{line: body.line, id: id, function: body.key}
	for _, e := range body.children {
		switch {
		case !e.item:
			return d, false
		case !e.bare:
			d.args = append(d.args, e)
		case isWord(d.function):
			d.line, d.function = e.line, d.function+"."+e.key
		}
	}
	return d, !body.item && isFunctionName(d.function)
}

func (c *Checker) lookupState(name string) (state.Func, bool) {
	if !strings.HasPrefix(name, "salt.") {
		return c.States.Lookup(name)
	}
	steps := salt.MinionSteps(nil, nil)
	if c.self == OnMaster {
		steps = append(steps, salt.MasterSteps(nil)...)
	}
	if i := slices.IndexFunc(steps, func(f state.Func) bool { return f.Name == name }); i >= 0 {
		return steps[i], true
	}
	return state.Func{}, false
}

func (c *Checker) checkState(s source, at place, d declaration) {
	f, known := c.lookupState(d.function)
	if !known {
		c.add(at, d.line, Unsupported, "the state %s is not available", d.function)
		return
	}
	for _, arg := range d.args {
		switch {
		case f.Refuses(arg.key) && arg.isSet():
			c.add(at, arg.line, Unsupported, "the argument %s of %s is not supported", arg.key, d.function)
		case f.Ignores(arg.key) && isWord(arg.key):
			c.add(at, arg.line, Note, "%s is not an argument of %s in Brine", arg.key, d.function)
		}
		c.checkArgument(s, at, d, arg)
	}
	c.checkCalled(at, d)
}

// checkArgument covers what an argument names: a template, a source, a function.
func (c *Checker) checkArgument(s source, at place, d declaration, arg *entry) {
	if arg.key == "template" && arg.isSet() && isWord(arg.value) && arg.value != "jinja" && strings.HasPrefix(d.function, "file.") {
		c.add(at, arg.line, Unsupported, "the template engine %s is not supported", arg.value)
	}
	(&entry{children: []*entry{arg}}).walk(func(e *entry) {
		if slot := syntax().slot.FindStringSubmatch(e.text()); slot != nil {
			c.checkFunction(at, e.line, slot[1])
		}
		switch arg.key {
		case "onlyif", "unless":
			if e.key == "fun" {
				c.checkFunction(at, e.line, e.value)
			}
		case "source", "sources":
			if scheme := fileserver.Scheme(e.text()); scheme == "ftp" || scheme == "s3" || scheme == "swift" {
				c.add(at, e.line, Unsupported, "%s:// sources are not supported", scheme)
			}
			if ref, served := fileserver.ParseURL(e.text(), s.ref.Saltenv); served && d.arg("template") == "jinja" {
				c.checkTemplate(source{s.files, ref}, at.on)
			}
		}
	})
}

// checkCalled covers the states whose name is that of a function, or of a beacon.
func (c *Checker) checkCalled(at place, d declaration) {
	switch d.function {
	case "module.run", "module.wait", "module.watch":
		listed := slices.DeleteFunc(slices.Clone(d.args), func(e *entry) bool { return !strings.Contains(e.key, ".") })
		for _, e := range listed {
			c.checkFunction(at, e.line, e.key)
		}
		if len(listed) == 0 {
			c.checkFunction(at, d.line, d.name())
		}
	case "schedule.present":
		c.checkScheduled(place{at.file, OnMinions}, &entry{children: d.args})
	case "beacon.present":
		c.checkBeacon(at, d.name(), &entry{line: d.line, children: d.args})
	case "salt.function":
		c.checkFunction(place{at.file, OnMinions}, d.line, d.name())
	case "salt.runner":
		c.checkIn(c.Runners, "the runner", at, d.line, d.name())
	case "salt.wheel":
		c.checkIn(c.Wheel, "the wheel function", at, d.line, d.name())
	}
}
