package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Patterns are globs, or regular expressions that start with "E@".
type Patterns []string

// UnmarshalValue implements bind.Unmarshaler.
func (p *Patterns) UnmarshalValue(v any) error {
	if !value.Truth(v) {
		return nil
	}
	*p = texts(v)
	for _, text := range *p {
		if source, ok := strings.CutPrefix(text, "E@"); ok {
			if _, err := pattern.Compile(source, 0); err != nil {
				return fmt.Errorf("'%s': %w", text, err)
			}
		}
	}
	return nil
}

// match reports whether any pattern matches path, and says ifUnsure of one that gives up.
func (p Patterns) match(path string, ifUnsure bool) bool {
	return slices.ContainsFunc(p, func(text string) bool {
		source, ok := strings.CutPrefix(text, "E@")
		if !ok {
			return pattern.MatchGlob(text, path)
		}
		found, err := search(source, 0, path)
		return found || err != nil && ifUnsure
	})
}

// Selects reports whether path is included and not excluded. No patterns to include means all paths.
func Selects(path string, include, exclude Patterns) bool {
	return (len(include) == 0 || include.match(path, false)) && !exclude.match(path, true)
}

func search(source string, flags pattern.Flags, text string) (bool, error) {
	re, err := pattern.Compile(source, flags)
	if err != nil {
		return false, err
	}
	match, err := re.Search(text)
	return match != nil, err
}

// cleaning holds the arguments by which a directory is emptied of what no state wants.
type cleaning struct {
	Clean    bool        `salt:"clean" doc:"Remove all that this state and the file states it requires do not manage."`
	Exclude  Patterns    `salt:"exclude_pat" doc:"Relative paths to leave alone: globs, or regular expressions after E@."`
	Require  []any       `salt:"require"`
	Lowstate *value.List `salt:"__lowstate__"`
}

// keepSet holds the paths that clean spares, and all their parents.
type keepSet map[string]bool

func (k keepSet) add(path string) {
	for path = filepath.Clean(path); !k[path]; path = filepath.Dir(path) {
		k[path] = true
	}
}

// unwanted lists what clean removes from dir, parents first.
func (m *Module) unwanted(ctx context.Context, call fn.Call, dir string, c cleaning, managed []string) (extra []string, err error) {
	keep := keepSet{}
	for _, path := range managed {
		keep.add(path)
	}
	dir = filepath.Clean(dir)
	if err := m.keepRequired(ctx, call, dir, c, keep); err != nil {
		return nil, err
	}
	for _, level := range walk(dir, -1) {
		for _, path := range slices.Concat(level.files, level.dirs) {
			if c.Exclude.match(strings.TrimPrefix(path[len(dir):], "/"), true) {
				keep.add(path) // so that it does not go with its directory
			}
			extra = append(extra, path)
		}
	}
	return slices.DeleteFunc(extra, func(path string) bool { return keep[path] }), nil
}

func (m *Module) keepRequired(ctx context.Context, call fn.Call, dir string, c cleaning, keep keepSet) error {
	required, globs := map[string]bool{}, Patterns(nil)
	for _, name := range fileRequisites(c.Require) {
		if required[name] = true; !pattern.Glob(name).Literal() {
			globs = append(globs, name)
		}
	}
	if len(required) > 0 && c.Lowstate == nil {
		return errors.New("clean cannot tell which files the required states manage")
	}
	for _, item := range c.Lowstate.Items() {
		low, _ := item.(*value.Dict)
		name, id := low.Text("name"), low.Text("__id__")
		if !required[name] && !required[id] && !globs.match(name, true) && !globs.match(id, true) {
			continue
		}
		switch name = expand(ctx, name); {
		case !filepath.IsAbs(name) || !within(name, dir):
		case !IsDir(name):
			keep.add(name)
		case low.Text("fun") == "recurse":
			if err := m.keepRecursed(ctx, call, name, low, keep); err != nil {
				return err
			}
		default:
			for _, level := range walk(name, -1) {
				for _, path := range slices.Concat(level.files, level.dirs) {
					keep.add(path)
				}
			}
			keep.add(name)
		}
	}
	return nil
}

func (m *Module) keepRecursed(ctx context.Context, call fn.Call, name string, low *value.Dict, keep keepSet) error {
	var a recurseArgs
	if err := bind.Into(low, &a); err != nil {
		return err
	}
	if a.Name = name; low.Text("__env__") != "" {
		call.Saltenv = low.Text("__env__")
	}
	tree, err := m.listTree(ctx, call, a)
	if err != nil {
		return fmt.Errorf("list the files of %s: %w", name, err)
	}
	for _, path := range append(tree.paths(), name) {
		keep.add(path)
	}
	return nil
}

// removeAll removes paths, parents first, and returns those that did not go with a parent.
func removeAll(paths []string) (removed []string, _ error) {
	for _, path := range paths {
		if !lexists(path) {
			continue
		}
		if err := remove(path); err != nil {
			return removed, err
		}
		removed = append(removed, path)
	}
	return removed, nil
}

// remove deletes a file, a link or a whole directory.
func remove(path string) error {
	if filepath.Clean(path) == "/" {
		return errors.New(`Refusing to make "/" absent`)
	}
	if err := os.RemoveAll(path); err != nil {
		return fmt.Errorf("Could not remove '%s': %w", path, OSError(err, path))
	}
	return nil
}
