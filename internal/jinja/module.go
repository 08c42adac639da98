package jinja

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"brine/internal/value"
)

// module is an imported template.
type module struct {
	file *File
	top  *scope
	text any
}

func (m *module) Repr() string { return "<TemplateModule '" + m.file.Name + "'>" }

// Attr implements Object.
func (m *module) Attr(_ *State, name string) (any, bool) {
	if b := m.top.find(name); b != nil && !b.imported && !strings.HasPrefix(name, "_") {
		return b.value, true
	}
	return nil, false
}

type fileKey struct {
	name string
	from *File
}

// find returns the first that exists of the files that names gives, or nil if optional and there is none.
func (s *State) find(names any, optional bool) *File {
	candidates := []any{names}
	if list, ok := names.(*value.List); ok {
		candidates = list.Items()
	}
	for _, name := range candidates {
		if file := s.load(s.Str(name)); file != nil {
			return file
		}
	}
	if !optional {
		s.Abort(KindValue, &NotFoundError{Name: s.Str(names)})
	}
	return nil
}

// NotFoundError is an import, include or extends of a file that does not exist.
type NotFoundError struct {
	Name string
}

func (e *NotFoundError) Error() string { return "TemplateNotFound: " + e.Name }

func (s *State) load(name string) *File {
	const loadCost = 2000
	key := fileKey{name, s.here.File}
	file, known := s.files[key]
	if known || s.opts.Load == nil {
		return file
	}
	s.Spend(loadCost)
	file, err := s.opts.Load(name, s.here.File)
	if broken, ok := errors.AsType[*Error](err); ok && file != nil {
		s.enter(file)
		s.here.Line = broken.Line
		s.Abort(broken.Kind, broken.Err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		file = nil
	} else if err != nil {
		s.Fail("cannot load %s: %w", name, err)
	}
	if s.files == nil {
		s.files, s.modules = map[fileKey]*File{}, map[*File]*module{}
	}
	s.files[key] = file
	return file
}

// Unreadable is what Options.Load returns for a file along with its error from Compile.
func Unreadable(name, text string) *File { return &File{Name: name, Template: &Template{text: text}} }

func (s *State) include(st *statement, sc *scope) {
	switch file := s.find(s.eval(st.expr, sc), st.ignoreMissing); {
	case file == nil || s.out == s.unit.silenced:
	case st.withContext:
		s.enter(file)
		s.runFile(file, sc)
		s.leave()
	default:
		s.print(s.sharedModule(file), st)
	}
}

func (s *State) newModule(file *File, context *scope) *module {
	m := &module{file: file}
	s.enter(file)
	m.text = s.capture(func() { m.top = s.runFile(file, context) })
	s.leave()
	return m
}

// sharedModule runs a file without context, once in a render.
func (s *State) sharedModule(file *File) *module {
	if s.modules[file] == nil {
		context := &scope{parent: s.base}
		for name, v := range file.Vars.Named() {
			context.set(name, v)
		}
		s.modules[file] = s.newModule(file, context)
	}
	return s.modules[file]
}

func (s *State) importNames(st *statement, sc *scope) {
	var m *module
	if file := s.find(s.eval(st.expr, sc), false); st.withContext {
		context := sc.snapshot()
		s.Spend(len(context.bindings))
		m = s.newModule(file, context)
	} else {
		m = s.sharedModule(file)
	}
	switch {
	case st.filter != nil:
		s.blockText = m.text
		s.enter(m.file)
		load := *st.filter
		load.line = 0 // the fault is in the file's text as a whole
		sc.set(st.name, s.eval(&load, sc))
		s.leave()
	case st.kind == stmtImport:
		sc.bind(binding{name: st.name, value: m, imported: true})
	}
	for _, wanted := range st.branches {
		v, ok := m.Attr(s, wanted.name)
		if !ok {
			v = s.Undefined(fmt.Sprintf("the template '%s' (imported on line %d) does not export the requested name '%s'", m.file.Name, st.line, wanted.name))
		}
		sc.bind(binding{name: wanted.target.name, value: v, imported: true})
	}
}
