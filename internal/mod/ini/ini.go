// Package ini is Salt's ini module: reading and editing files of sections and options.
package ini

import (
	"cmp"
	"context"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// Module holds the ini functions and states.
type Module struct{}

// Funcs declares the ini functions.
func (Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("ini.get_ini", "All of a file's sections and options.", getINI),
		fn.Def("ini.get_section", "A section's options.", getSection),
		fn.Def("ini.get_option", "An option's value, or None.", getOption),
		fn.Def("ini.set_option", "Set options, and give the changes.", setOption),
		fn.Def("ini.remove_option", "Remove an option, and give its value.", removeOption),
		fn.Def("ini.remove_section", "Remove a section, and give its options.", removeSection),
	}
}

// States declares the ini states.
func (Module) States() []state.Func {
	return []state.Func{
		state.Def("ini.options_present", "Keep options at their values.", optionsPresent).Strict(),
		state.Def("ini.options_absent", "Keep options out of a file.", optionsAbsent).Strict(),
		state.Def("ini.sections_present", "Keep sections in a file.", sectionsPresent).Strict(),
		state.Def("ini.sections_absent", "Keep sections out of a file.", sectionsAbsent).Strict(),
	}
}

// with runs use on a file, and saves what it changed.
func (f format) with(path string, use func(*document) any) (any, error) {
	d, err := f.load(path)
	if err != nil {
		return nil, err
	}
	result := use(d)
	return result, d.save()
}

type fileArgs struct {
	Path string `salt:"file_name,required"`
	format
}

func getINI(_ context.Context, _ fn.Call, a fileArgs) (any, error) {
	return a.with(a.Path, func(d *document) any {
		all := d.top.options()
		for _, s := range d.sections {
			all.Set(s.name, s.options())
		}
		return all
	})
}

type sectionArgs struct {
	Path    string `salt:"file_name,required"`
	Section string `salt:"section,required"`
	format
}

func getSection(_ context.Context, _ fn.Call, a sectionArgs) (any, error) {
	return a.with(a.Path, func(d *document) any { return d.byName[a.Section].options() })
}

func removeSection(_ context.Context, _ fn.Call, a sectionArgs) (any, error) {
	return a.with(a.Path, func(d *document) any { return d.removeSection(a.Section) })
}

type optionArgs struct {
	Path    string `salt:"file_name,required"`
	Section string `salt:"section,required" doc:"None for the options before the first section."`
	Option  string `salt:"option,required"`
	format
}

func (d *document) find(section string) *section {
	if section == "" {
		return cmp.Or(d.byName[section], d.top)
	}
	return d.byName[section]
}

func getOption(_ context.Context, _ fn.Call, a optionArgs) (any, error) {
	return a.with(a.Path, func(d *document) any { return d.find(a.Section).options().Get(a.Option) })
}

func removeOption(_ context.Context, _ fn.Call, a optionArgs) (any, error) {
	return a.with(a.Path, func(d *document) any { return d.remove(d.find(a.Section), a.Option) })
}

type setArgs struct {
	Path     string      `salt:"file_name,required"`
	Sections *value.Dict `salt:"sections" doc:"Options, and sections of options."`
	format
	NoSpaces bool `salt:"no_spaces" doc:"Write no spaces around the separator."`
}

func setOption(_ context.Context, _ fn.Call, a setArgs) (any, error) {
	return a.with(a.Path, func(d *document) any {
		d.noSpaces = a.NoSpaces
		return d.update(a.Sections)
	})
}
