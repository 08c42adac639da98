package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/state"
)

type lineEdit struct {
	Content     *string `salt:"content" doc:"The line."`
	Match       string  `salt:"match" doc:"Text or a regular expression that finds the line to replace or delete."`
	Mode        string  `salt:"mode" doc:"ensure, replace, delete or insert."`
	Location    string  `salt:"location" doc:"start or end, for insert."`
	Before      string  `salt:"before" doc:"Finds the line that follows."`
	After       string  `salt:"after" doc:"Finds the line that precedes."`
	ShowChanges bool    `salt:"show_changes" default:"True" doc:"Give a diff."`
	Backup      bool    `salt:"backup" doc:"Keep a copy of the old file, named by the time."`
	Quiet       bool    `salt:"quiet" doc:"A missing file is no error."`
	Indent      bool    `salt:"indent" default:"True" doc:"Indent the line like its neighbour."`
}

var errNoMode = errors.New("Mode was not defined. How to process the file?")

func (l lineEdit) edit(path, text string) (*edit, error) {
	switch l.Mode = strings.ToLower(l.Mode); {
	case l.Mode == "":
		return nil, errNoMode
	case !slices.Contains([]string{"insert", "ensure", "delete", "replace"}, l.Mode):
		return nil, fmt.Errorf(`Unknown mode: "%s"`, l.Mode)
	case l.Mode != "delete" && l.Content == nil:
		return nil, errors.New(`Content can only be empty if mode is "delete"`)
	}
	plain, eol := withLF(text)
	ed := lineEditor{lineEdit: l, content: *cmp.Or(l.Content, new("")), lines: fileLines(plain)}
	if strings.HasSuffix(text, "\n") {
		ed.lines = append(ed.lines, "")
	}
	e := &edit{path: RealPath(path), before: text, after: text}
	original := strings.Join(ed.lines, "")
	if err := ed.run(); err != nil {
		return nil, err
	}
	for i, line := range ed.lines[:max(len(ed.lines)-1, 0)] {
		if !strings.HasSuffix(line, "\n") {
			ed.lines[i] = strings.TrimRight(line, whitespace) + "\n"
		}
	}
	if result := strings.Join(ed.lines, ""); result != original {
		e.after = strings.ReplaceAll(result, "\n", eol)
	}
	if l.Backup {
		e.backup = suffix(time.Now().Format(".2006-01-02-15-04-05"))
	}
	return e, nil
}

const whitespace = " \t\n\r\v\f"

// lineEditor works on lines that keep their ends, followed by "" if the last has one.
type lineEditor struct {
	lineEdit
	content string
	lines   []string
}

// find returns the positions of the lines that hold expression, as text or as a pattern.
func (ed *lineEditor) find(expression string) (found []int, _ error) {
	if expression == "" || len(ed.lines) == 0 {
		return nil, nil
	}
	re, err := pattern.Compile(expression, pattern.DotAll)
	if err != nil {
		return nil, fmt.Errorf("%w: '%s'", err, expression)
	}
	for i, line := range ed.lines {
		if match, err := re.Search(line); err != nil {
			return nil, err
		} else if match != nil || strings.Contains(line, expression) {
			found = append(found, i)
		}
	}
	return found, nil
}

// indented is the content, indented like the line at i, where -1 is the last.
func (ed *lineEditor) indented(i int) string {
	if !ed.Indent {
		return ed.content
	}
	model := ed.lines[(i+len(ed.lines))%len(ed.lines)]
	return model[:len(model)-len(strings.TrimLeft(model, " \t"))] + strings.TrimLeft(ed.content, whitespace)
}

// holds reports whether the line at i is the content already, as given or as it would be indented.
func (ed *lineEditor) holds(i int, indented string) bool {
	if i < 0 || i >= len(ed.lines) {
		return false
	}
	line := strings.TrimRight(ed.lines[i], "\r\n")
	return line == strings.TrimRight(ed.content, "\r\n") || line == strings.TrimRight(indented, whitespace)
}

func (ed *lineEditor) insert(i int, line string) { ed.lines = slices.Insert(ed.lines, i, line) }

func (ed *lineEditor) run() error {
	if ed.Mode == "insert" || ed.Mode == "ensure" {
		return ed.place()
	}
	if ed.Match == "" && ed.Before == "" && ed.After == "" {
		ed.Match = ed.content
	}
	found, err := ed.find(ed.Match)
	switch {
	case len(found) == 0:
	case ed.Mode == "replace":
		ed.lines[found[0]] = ed.indented(found[0])
	default:
		doomed := ed.lines[found[0]]
		ed.lines = slices.DeleteFunc(ed.lines, func(line string) bool { return line == doomed })
	}
	return err
}

func (ed *lineEditor) place() error {
	if ed.Mode == "insert" && (ed.Location != "" || ed.Before == "" && ed.After == "") {
		return ed.placeAtEnd()
	}
	before, beforeErr := ed.find(ed.Before)
	after, err := ed.find(ed.After)
	switch err = cmp.Or(err, beforeErr); {
	case err != nil:
		return err
	case len(before) > 1 && (ed.Mode == "insert" || len(after) <= 1):
		return errors.New(`Found more than expected occurrences in "before" expression`)
	case len(after) > 1:
		return errors.New(`Found more than expected occurrences in "after" expression`)
	case before != nil && after != nil:
		return ed.placeBetween(after[0], before[0])
	case after != nil:
		if line := ed.indented(after[0]); !ed.holds(after[0]+1, line) {
			ed.insert(after[0]+1, line)
		}
	case before != nil:
		model := before[0]
		if ed.Mode == "ensure" {
			model--
		}
		if line := ed.indented(model); !ed.holds(before[0]-1, line) {
			ed.insert(before[0], line)
		}
	case ed.Mode == "insert":
		return errors.New("Neither before or after was found in file")
	default:
		return errors.New("Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.")
	}
	return nil
}

func (ed *lineEditor) placeAtEnd() error {
	switch last := len(ed.lines) - 1; {
	case ed.Location != "start" && ed.Location != "end":
		return errors.New(`On insert either "location" or "before/after" conditions are required.`)
	case ed.Location == "start" && last < 0:
		ed.insert(0, ed.content+"\n")
	case ed.Location == "start" || last < 0:
		ed.insert(0, ed.content)
	default:
		ed.insert(last+1, ed.indented(last))
	}
	return nil
}

func (ed *lineEditor) placeBetween(after, before int) error {
	switch {
	case ed.Mode == "insert":
		ed.insert(before, ed.indented(before))
	case slices.ContainsFunc(ed.lines, func(line string) bool { return strings.TrimLeft(line, whitespace) == ed.content }):
	case after+1 == before:
		ed.insert(before, ed.indented(after))
	case after+2 == before:
		ed.lines[after+1] = ed.indented(after)
	default:
		return errors.New(`Found more than one line between boundaries "before" and "after".`)
	}
	return nil
}

type lineArgs struct {
	Path string `salt:"path,required"`
	lineEdit
}

func line(ctx context.Context, call fn.Call, a lineArgs) (any, error) {
	path := RealPath(expand(ctx, a.Path))
	if !IsFile(path) && a.Quiet {
		return false, nil
	} else if !IsFile(path) {
		return nil, fmt.Errorf(`File "%s" does not exists or is not a file.`, path)
	}
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	e, err := a.edit(path, text)
	if err != nil || !e.changed() {
		return false, err
	}
	if !call.Test {
		err = e.commit()
	}
	return e.shown(a.ShowChanges), err
}

type lineStateArgs struct {
	Name string `salt:"name,required" doc:"The file's absolute path."`
	lineEdit
	Create bool `salt:"create" doc:"Create a missing file."`
	Ownership
	FileMode Mode `salt:"file_mode" doc:"The file's mode."`
}

func lineState(ctx context.Context, call fn.Call, a lineStateArgs) (plan state.Plan, _ error) {
	name, err := existingName(ctx, "file.line", a.Name)
	creating := err != nil && name != "" && a.Create && IsDir(dirname(name))
	switch {
	case err != nil && !creating:
		return plan, err
	case a.Mode != "" && !strings.EqualFold(a.Mode, "delete") && a.Content == nil:
		return plan, errors.New("Content can only be empty if mode is ['delete']")
	}
	p, err := a.perms(ctx, call, a.FileMode)
	text := ""
	if err == nil && !creating {
		text, err = ReadText(name)
	}
	if err != nil {
		return plan, err
	}
	e, err := a.edit(name, text)
	if err != nil {
		return plan, err
	}
	prepare := func() (err error) {
		if creating {
			_, err = put(name, &content{}, p.options())
			return err
		}
		_, err = p.enforce(name, true)
		return err
	}
	plan = planEdit(e.changed(), e.shown(a.ShowChanges), "Changes would be made", e.commit)
	return preceded(plan, call, prepare), nil
}

// preceded adds a step that Salt takes without reporting it.
func preceded(plan state.Plan, call fn.Call, step func() error) state.Plan {
	if call.Test {
		return plan
	}
	return state.Plan{Apply: func(ctx context.Context) (state.Done, error) {
		if err := step(); err != nil {
			return state.Done{}, err
		}
		return settle(ctx, call, plan, nil), nil
	}}
}
