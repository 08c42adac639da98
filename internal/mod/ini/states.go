package ini

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/mod/file"
	"brine/internal/state"
	"brine/internal/value"
)

// revision is a state's work on a document: what it changed, and what a test run says.
type revision struct {
	*document
	changes *value.Dict
	notes   strings.Builder
}

func (r *revision) note(format string, args ...any) { fmt.Fprintf(&r.notes, format+".\n", args...) }

func (f format) plan(ctx context.Context, call fn.Call, path, nothingToSay string, revise func(*revision) error) (state.Plan, error) {
	if err := file.CheckLinks(ctx, path); err != nil {
		return state.Plan{}, err
	}
	d, err := f.load(path)
	if err != nil {
		return state.Plan{}, err
	}
	r := &revision{document: d, changes: value.NewDict(0)}
	if err := revise(r); err != nil {
		return state.Plan{}, err
	}
	plan := state.Unchanged("No anomaly detected")
	if call.Test {
		plan.Comment = cmp.Or(r.notes.String(), nothingToSay)
	}
	if d.dirty {
		plan.Apply = func(context.Context) (state.Done, error) {
			if err := d.save(); err != nil {
				return state.Done{}, err
			}
			return state.Done{Comment: "Changes take effect", Changes: r.changes}, nil
		}
	}
	return plan, nil
}

type presentArgs struct {
	Name     string      `salt:"name,required" doc:"The file."`
	Sections *value.Dict `salt:"sections" doc:"Options, and sections of options."`
	format
	Strict   bool `salt:"strict" doc:"Remove every other option and section."`
	NoSpaces bool `salt:"no_spaces" doc:"Write no spaces around the separator."`
}

func optionsPresent(ctx context.Context, call fn.Call, a presentArgs) (state.Plan, error) {
	return a.plan(ctx, call, a.Name, "", func(r *revision) error {
		r.noSpaces = a.NoSpaces
		options, sections := value.NewDict(0), value.NewDict(0)
		for name, body := range a.Sections.Named() {
			if _, isSection := body.(*value.Dict); isSection {
				sections.Set(name, body)
			} else if r.onlySection(name) {
				return fmt.Errorf("'%s' is a section of %s, so it needs a mapping of options", name, a.Name)
			} else {
				options.Set(name, body)
			}
		}
		r.compare(r.top, options, "")
		r.changes.Update(r.update(options))
		if a.Strict && a.Sections.Len() > 0 {
			r.changes.Update(r.prune(r.top, options, "Removed key %s"))
			for _, s := range slices.Clone(r.sections) {
				if !sections.Has(s.name) {
					r.note("Removed section %s", s.name)
					r.changes.Set(s.name, change(r.removeSection(s.name), nil))
				}
			}
		}
		for name := range sections.Named() {
			r.keepSection(name, sections.Dict(name), a.Strict)
		}
		return nil
	})
}

func (r *revision) keepSection(name string, wanted *value.Dict, strict bool) {
	changes := value.NewDict(0)
	if strict {
		changes = r.prune(r.byName[name], wanted, "Deleted key %s in section "+strings.ReplaceAll(name, "%", "%%"))
	}
	r.compare(r.byName[name], wanted, " in section "+name)
	if changes.Update(r.update(value.DictOf(name, wanted)).Dict(name)); changes.Len() > 0 {
		r.changes.Set(name, changes)
	}
}

func (r *revision) compare(s *section, wanted *value.Dict, where string) {
	have := s.options()
	for key, item := range wanted.Named() {
		if have.Get(key) == value.Str(item) {
			r.note("Unchanged key %s%s", key, where)
		} else {
			r.note("Changed key %s%s", key, where)
		}
	}
}

func (r *revision) prune(s *section, wanted *value.Dict, note string) *value.Dict {
	changes, keep := value.NewDict(0), wanted.Keys().Strings()
	for key := range s.options().Named() {
		if !slices.Contains(keep, key) {
			r.note(note, key)
			changes.Set(key, change(r.remove(s, key), nil))
		}
	}
	return changes
}

type absentArgs struct {
	Name     string      `salt:"name,required" doc:"The file."`
	Sections *value.Dict `salt:"sections" doc:"The list of options of each section."`
	format
}

const noChanges = "No changes detected."

func optionsAbsent(ctx context.Context, call fn.Call, a absentArgs) (state.Plan, error) {
	return a.plan(ctx, call, a.Name, noChanges, func(r *revision) error {
		drop := func(s *section, key, where string, changes *value.Dict) {
			if old := r.remove(s, key); old == nil {
				r.note("Key %s%s does not exist", key, where)
			} else {
				r.note("Deleted key %s%s", key, where)
				changes.Set(key, old)
			}
		}
		for name, body := range a.Sections.Named() {
			keys, isSection := body.(*value.List)
			if dict, ok := body.(*value.Dict); ok {
				keys, isSection = dict.Keys(), true
			} else if key, ok := body.(string); ok && r.onlySection(name) {
				keys, isSection = value.ListOf(key), true
			}
			if !isSection {
				drop(r.top, name, "", r.changes)
			}
			removed := value.NewDict(0)
			for _, key := range keys.Strings() {
				if drop(r.find(name), key, " in section "+name, removed); removed.Len() > 0 {
					r.changes.Set(name, removed)
				}
			}
		}
		return nil
	})
}

// sectionNames is a list of names, or the keys of a mapping such as options_present takes.
type sectionNames []string

// UnmarshalValue implements bind.Unmarshaler.
func (s *sectionNames) UnmarshalValue(v any) error {
	if sections, ok := v.(*value.Dict); ok {
		v = sections.Keys()
	}
	return bind.Into(v, (*[]string)(s))
}

type sectionsArgs struct {
	Name     string       `salt:"name,required" doc:"The file."`
	Sections sectionNames `salt:"sections"`
	format
}

func sectionsPresent(ctx context.Context, call fn.Call, a sectionsArgs) (state.Plan, error) {
	return a.plan(ctx, call, a.Name, noChanges, func(r *revision) error {
		for _, name := range a.Sections {
			if r.byName[name] != nil {
				r.note("Section unchanged %s", name)
			} else {
				r.note("Created new section %s", name)
				r.changes.Set(name, change(nil, r.section(name).options()))
			}
		}
		return nil
	})
}

func sectionsAbsent(ctx context.Context, call fn.Call, a sectionsArgs) (state.Plan, error) {
	return a.plan(ctx, call, a.Name, noChanges, func(r *revision) error {
		for _, name := range a.Sections {
			if r.byName[name] == nil {
				r.note("Section %s does not exist", name)
			} else {
				r.note("Deleted section %s", name)
				r.changes.Set(name, r.removeSection(name))
			}
		}
		return nil
	})
}
