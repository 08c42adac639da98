package top

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/value"
)

// Rule is one target of a top file, with the lines under it.
type Rule struct {
	// From is the environment whose top file holds the rule, and Env the section that it is in.
	From, Env string
	Target    string
	// Items are SLS names and mappings such as {match: grain}.
	Items []any
}

// Read renders the top file of each environment, with the files that they include.
func (t Tree) Read(ctx context.Context, call fn.Call, envs []string, path string) ([]Rule, error) {
	path = strings.TrimPrefix(strings.TrimPrefix(path, "salt://"), "/")
	var rules []Rule
	for _, env := range envs {
		text, err := t.Files.Read(ctx, call, env, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		more, err := t.readFile(ctx, call, env, fileserver.SLS{Path: path, Text: text}, map[string]bool{path: true})
		if err != nil {
			return nil, err
		}
		rules = append(rules, more...)
	}
	return rules, nil
}

func (t Tree) readFile(ctx context.Context, call fn.Call, env string, file fileserver.SLS, seen map[string]bool) ([]Rule, error) {
	data, err := t.Render(ctx, call, env, "", file, nil)
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", env, file.Path, err)
	}
	rules, includes, err := t.parse(env, data)
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", env, file.Path, err)
	}
	for _, glob := range includes {
		names, err := t.Expand(ctx, call, env, glob)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			included, found, err := t.Find(ctx, call, env, name)
			if err != nil {
				return nil, err
			}
			if !found || seen[included.Path] {
				continue
			}
			seen[included.Path] = true
			more, err := t.readFile(ctx, call, env, included, seen)
			if err != nil {
				return nil, err
			}
			rules = append(rules, more...)
		}
	}
	return rules, nil
}

func (t Tree) parse(from string, data any) (rules []Rule, includes []string, err error) {
	sections, ok := data.(*value.Dict)
	if !ok && value.Truth(data) {
		return nil, nil, errors.New("the top file is not formed as a dictionary")
	}
	for env, section := range sections.Named() {
		if env == "include" {
			includes = sections.List(env).Strings()
			continue
		}
		targets, ok := section.(*value.Dict)
		if !ok && section != nil {
			return nil, nil, fmt.Errorf("the top file matches for saltenv %s are not formatted as a dict", env)
		}
		for tgt, body := range targets.Named() {
			rule := Rule{From: from, Env: env, Target: tgt}
			if name, bare := body.(string); bare && t.BareNames {
				body = value.ListOf(name)
			}
			switch items := body.(type) {
			case nil:
			case *value.List:
				rule.Items = items.Items()
			default:
				return nil, nil, fmt.Errorf("state declarations for matcher '%s' in saltenv '%s' are not formed as a list (got %s)", tgt, env, value.TypeName(body))
			}
			rules = append(rules, rule)
		}
	}
	return rules, includes, nil
}

// Option returns the value of the rule's last {key: value} line, or nil.
func (r Rule) Option(key string) (found any) {
	for _, item := range r.Items {
		if dict, ok := item.(*value.Dict); ok && dict.Has(key) {
			found = dict.Get(key)
		}
	}
	return found
}
