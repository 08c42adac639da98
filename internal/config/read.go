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
	origin   map[string]string
	sources  []string
	warnings []string
}

type includes struct {
	Default *string  `salt:"default_include"`
	Others  []string `salt:"include"`
}

func readTree(dir, role string) (*tree, error) {
	t := &tree{role: role, main: filepath.Join(dir, role), origin: map[string]string{}}
	var err error
	if t.merged, err = t.readFile(t.main); err != nil {
		return nil, err
	}
	var named includes
	if err := bind.Into(t.merged, &named); err != nil {
		return nil, fmt.Errorf("%s: %w", t.main, err)
	}
	dropIns := role + ".d/*.conf"
	if named.Default != nil {
		dropIns = *named.Default
	}
	for i, patterns := range [][]string{{dropIns}, named.Others} {
		layer, err := t.include(patterns, []string{t.main}, i > 0)
		if err != nil {
			return nil, err
		}
		t.lay(layer)
	}
	return t, nil
}

// lay replaces options whole, as Salt does, except that reactor lists add up.
func (t *tree) lay(layer *value.Dict) {
	if earlier, later := t.merged.List("reactor"), layer.List("reactor"); earlier != nil && later != nil {
		both := value.DictOf("reactor", earlier)
		value.DeepUpdate(both, value.DictOf("reactor", later), true)
		layer.Update(both)
	}
	t.merged.Update(layer)
}

// include merges the files that the patterns match. chain holds the files that led here.
func (t *tree) include(patterns, chain []string, mustMatch bool) (*value.Dict, error) {
	from := chain[len(chain)-1]
	layer := value.NewDict(0)
	for _, pattern := range patterns {
		if pattern == "" {
			continue
		}
		paths, err := t.expand(pattern, filepath.Dir(from))
		if err != nil {
			return nil, fmt.Errorf("%s: include %q: %w", from, pattern, err)
		}
		if len(paths) == 0 && mustMatch {
			t.warnings = append(t.warnings, fmt.Sprintf("%s: include %q matches no file", from, pattern))
		}
		for _, path := range paths {
			if slices.Contains(chain, path) {
				continue
			}
			options, err := t.readIncluded(append(slices.Clip(chain), path))
			if err != nil {
				return nil, err
			}
			value.DeepUpdate(layer, options, true)
		}
	}
	return layer, nil
}

func (t *tree) readIncluded(chain []string) (*value.Dict, error) {
	path := chain[len(chain)-1]
	options, err := t.readFile(path)
	if err != nil {
		return nil, err
	}
	var named includes
	if err := bind.Into(options, &named); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	nested, err := t.include(named.Others, chain, true)
	options.Update(nested)
	return options, err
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

func (t *tree) readFile(path string) (*value.Dict, error) {
	t.sources = append(t.sources, path)
	options, err := ReadMapping(path)
	for key := range options.Named() {
		t.origin[key] = path
	}
	return options, err
}

// place names the file and line that set an option. Only messages need it, so it reads the file again.
func (t *tree) place(key string) string {
	path, ok := t.origin[key]
	if !ok {
		return "command line"
	}
	text, _ := os.ReadFile(path)
	return fmt.Sprintf("%s:%d", path, codec.KeyLines(string(text))[key])
}

// ReadMapping reads a YAML file of options. A missing or empty file gives an empty dict.
func ReadMapping(path string) (*value.Dict, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	loaded, err := codec.LoadYAML(string(text))
	if syntax, ok := errors.AsType[*codec.SyntaxError](err); ok && syntax.Line > 0 {
		return nil, fmt.Errorf("%s:%d: %s", path, syntax.Line, syntax.Problem)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	switch options := loaded.(type) {
	case nil:
		return value.NewDict(0), nil
	case *value.Dict:
		return options, nil
	}
	return nil, fmt.Errorf("%s:1: want lines of the form \"key: value\", found a %s", path, value.TypeName(loaded))
}
