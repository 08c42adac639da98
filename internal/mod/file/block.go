package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
)

type block struct {
	MarkerStart string `salt:"marker_start" default:"#-- start managed zone --" doc:"Text of the line before the block."`
	MarkerEnd   string `salt:"marker_end" default:"#-- end managed zone --" doc:"Text of the line after the block."`
	Content     string `salt:"content" doc:"The block's text."`
	Append      bool   `salt:"append_if_not_found"`
	Prepend     bool   `salt:"prepend_if_not_found"`
	Backup      suffix `salt:"backup" default:".bak" doc:"The suffix of a copy of the old file, or False."`
}

type blockPlace struct {
	InsertBefore string `salt:"insert_before_match" doc:"Put a missing block before the first line that matches."`
	InsertAfter  string `salt:"insert_after_match" doc:"Put a missing block after the first line that matches."`
}

type blockArgs struct {
	Path string `salt:"path,required"`
	block
	DryRun        bool  `salt:"dry_run" doc:"Change nothing."`
	ShowChanges   bool  `salt:"show_changes" default:"True" doc:"Give a diff."`
	AppendNewline *bool `salt:"append_newline" default:"False" doc:"Add a newline after the content; None adds one if it has none."`
	blockPlace
}

func (a blockArgs) edit(ctx context.Context) (*edit, error) {
	ways := []bool{a.Append, a.Prepend, a.InsertBefore != "", a.InsertAfter != ""}
	if first := slices.Index(ways, true); slices.Contains(ways[first+1:], true) {
		return nil, fn.Invalidf("Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted")
	}
	e, err := openEdit(ctx, a.Path, Encoding{})
	if err != nil {
		return nil, err
	}
	eol, body := lineEnding(e.before), strings.ReplaceAll(a.Content, "\r\n", "\n")
	if a.AppendNewline == nil && !strings.HasSuffix(body, "\n") || a.AppendNewline != nil && *a.AppendNewline {
		body += "\n"
	}
	body = strings.ReplaceAll(body, "\n", eol)
	var text strings.Builder
	inside, found := false, false
	for line := range strings.Lines(e.before) {
		if end := strings.Index(line, a.MarkerEnd); inside && end >= 0 {
			text.WriteString(body + strings.TrimRight(line[end:], "\r\n") + eol)
			inside, found = false, true
		} else if starts := strings.Contains(line, a.MarkerStart); starts || !inside {
			text.WriteString(line)
			inside = starts
		}
	}
	if e.after, e.backup = text.String(), a.Backup; inside {
		return nil, errors.New("Unterminated marked block. End of file reached before marker_end.")
	}
	if !found {
		e.after, err = a.insert(e.before, a.MarkerStart+eol+body+strings.TrimRight(a.MarkerEnd, "\r\n")+eol, eol)
	}
	return e, err
}

func (a blockArgs) insert(text, whole, eol string) (string, error) {
	switch {
	case a.Prepend:
		return whole + text, nil
	case a.Append:
		return withFinalNewline(text, eol) + whole, nil
	case a.InsertBefore != "" || a.InsertAfter != "":
		at := 0
		for line := range strings.Lines(text) {
			found, err := search(a.InsertBefore+a.InsertAfter, 0, line)
			if !found || a.InsertAfter != "" {
				at += len(line)
			}
			if found || err != nil {
				return withFinalNewline(text[:at], eol) + whole + text[at:], err
			}
		}
	}
	return "", errors.New("Cannot edit marked block. Markers were not found in file.")
}

func blockreplace(ctx context.Context, _ fn.Call, a blockArgs) (any, error) {
	e, err := a.edit(ctx)
	if err != nil {
		return nil, err
	}
	if !a.DryRun {
		err = e.commit()
	}
	return e.shown(a.ShowChanges), err
}

type blockStateArgs struct {
	Name string `salt:"name,required" doc:"The file's absolute path."`
	block
	textSources
	ShowChanges   bool  `salt:"show_changes" default:"True" doc:"Give a diff."`
	AppendNewline *bool `salt:"append_newline" doc:"Add a newline after the content; by default, if it has none."`
	blockPlace
	ID string `salt:"__id__"`
}

func (m *Module) blockState(ctx context.Context, call fn.Call, a blockStateArgs) (plan state.Plan, err error) {
	if a.Name, err = existingName(ctx, "file.blockreplace", a.Name); err != nil {
		return plan, err
	}
	chunks := accumulatorsOf(call).forState(a.Name, a.ID)
	if a.Content != "" {
		chunks = slices.Insert(chunks, 0, a.Content)
	}
	rendered, err := m.readSources(ctx, call, a.Name, a.textSources)
	if err != nil {
		return plan, err
	}
	a.Content = strings.Join(chunks, "\n") + strings.Join(rendered, "")
	e, err := blockArgs{Path: a.Name, block: a.block, AppendNewline: a.AppendNewline, blockPlace: a.blockPlace}.edit(ctx)
	if err != nil {
		return plan, fmt.Errorf("Encountered error managing block: %w. See the log for details.", err)
	}
	return planEdit(e.changed(), e.shown(a.ShowChanges), "Changes would be made", e.commit), nil
}
