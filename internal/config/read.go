package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/value"
)

// tree is a main configuration file merged with all that it includes.
type tree struct {
	role, main string
	merged     *value.Dict
	// origin is the last file that set each option.
	origin  map[string]string
	sources []string
	Inspection
}

type includes struct {
	Default *string  `salt:"default_include"`
	Others  []string `salt:"include"`
}

func readTree(dir, role string) *tree {
	t := &tree{role: role, main: filepath.Join(dir, role), origin: map[string]string{}}
	t.tree = t
	var named includes
	t.merged, named = t.readFile(t.main)
	dropIns := role + ".d/*.conf"
	if named.Default != nil {
		dropIns = *named.Default
	}
	for i, patterns := range [][]string{{dropIns}, named.Others} {
		t.lay(t.include(patterns, []string{t.main}, i > 0))
	}
	return t
}

// lay replaces options whole, as Salt does, except that reactor lists add up.
func (t *tree) lay(layer *value.Dict) {
	if earlier, later := t.merged.List("reactor"), layer.List("reactor"); earlier != nil && later != nil {
		t.Replaced = slices.DeleteFunc(slices.Clone(earlier.Items()), later.Contains)
		both := value.DictOf("reactor", earlier)
		value.DeepUpdate(both, value.DictOf("reactor", later), true)
		layer.Update(both)
	}
	t.merged.Update(layer)
}

// include merges the files that the patterns match. chain holds the files that led here.
func (t *tree) include(patterns, chain []string, mustMatch bool) *value.Dict {
	from := chain[len(chain)-1]
	layer := value.NewDict(0)
	for _, pattern := range patterns {
		if pattern == "" {
			continue
		}
		paths, err := t.expand(pattern, filepath.Dir(from))
		if err != nil {
			t.refuse(from, fmt.Errorf("include %q: %w", pattern, err))
		} else if len(paths) == 0 && mustMatch {
			t.Remarks = append(t.Remarks, Remark{File: from, Text: fmt.Sprintf("include %q matches no file", pattern)})
		}
		for _, path := range paths {
			if slices.Contains(chain, path) {
				continue
			}
			options, named := t.readFile(path)
			options.Update(t.include(named.Others, append(slices.Clip(chain), path), true))
			value.DeepUpdate(layer, options, true)
		}
	}
	return layer
}

// expand leaves out hidden files as a shell does: editors keep locks under such names.
func (t *tree) expand(pattern, dir string) ([]string, error) {
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		pattern = filepath.Join(os.Getenv("HOME"), rest)
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(dir, pattern)
	}
	t.sources = append(t.sources, pattern)
	paths, err := filepath.Glob(pattern)
	hidden := func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
	return slices.DeleteFunc(paths, func(path string) bool { return hidden(path) && !hidden(pattern) }), err
}

// readFile takes a file that it refuses for an empty one.
func (t *tree) readFile(path string) (options *value.Dict, named includes) {
	t.sources = append(t.sources, path)
	options, err := ReadMapping(path)
	if err == nil {
		err = bind.Into(options, &named)
	}
	if err != nil {
		t.refuse(path, err)
		return value.NewDict(0), includes{}
	}
	if options.Len() > 0 {
		t.Files = append(t.Files, path)
	}
	for key := range options.Named() {
		t.origin[key] = path
	}
	return options, named
}

// place names the file and line that set an option. Only messages need it, so it reads the file again.
func (t *tree) place(key string) (file string, line int) {
	path, ok := t.origin[key]
	if !ok {
		return "command line", 0
	}
	text, _ := os.ReadFile(path)
	return path, codec.KeyLines(string(text))[key]
}

// ReadMapping reads a YAML file of options. A missing or empty file gives an empty dict.
func ReadMapping(path string) (*value.Dict, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	loaded, err := codec.LoadYAML(string(text))
	if syntax, ok := errors.AsType[*codec.SyntaxError](err); ok && syntax.Line > 0 {
		return nil, Remark{path, syntax.Line, syntax.Problem, Fatal}
	}
	if err != nil {
		return nil, Remark{path, 0, err.Error(), Fatal}
	}
	switch options := loaded.(type) {
	case nil:
		return value.NewDict(0), nil
	case *value.Dict:
		return options, nil
	}
	return nil, Remark{path, 1, `want lines of the form "key: value", found a ` + value.TypeName(loaded), Fatal}
}
