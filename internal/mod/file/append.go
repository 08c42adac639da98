package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

// textSources holds the arguments by which a state takes its text from templates.
type textSources struct {
	Source   string   `salt:"source" doc:"A template that gives the text."`
	Hash     string   `salt:"source_hash" doc:"The hash of a source that is not on the file server."`
	Engine   string   `salt:"template" default:"jinja" doc:"The template engine."`
	Sources  []string `salt:"sources" doc:"Several templates."`
	Hashes   []string `salt:"source_hashes" doc:"Their hashes."`
	Defaults any      `salt:"defaults" doc:"Variables that context overrides."`
	Context  any      `salt:"context" doc:"Variables for the templates."`
}

func (m *Module) readSources(ctx context.Context, call fn.Call, name string, t textSources) (texts []string, _ error) {
	switch {
	case t.Source != "" && len(t.Sources) > 0:
		return nil, errors.New("source and sources are mutually exclusive")
	case t.Hash != "" && len(t.Hashes) > 0:
		return nil, errors.New("source_hash and source_hashes are mutually exclusive")
	case t.Source != "":
		t.Sources, t.Hashes = []string{t.Source}, []string{t.Hash}
	}
	for i, url := range t.Sources {
		s := Source{From: url, VerifySSL: true}
		if i < len(t.Hashes) {
			s.Hash = t.Hashes[i]
		}
		if s.Hash == "" {
			s.SkipVerify, s.UseETag = true, true
		}
		c, _, err := m.open(ctx, call, name, s)
		if err != nil {
			m.log.Warn("Cannot load a template", "err", err)
			return nil, fmt.Errorf("Failed to load template file %s", fileserver.Redact(url))
		}
		if t.Engine != "" {
			c, err = m.renderSource(ctx, call, s, c, t.Engine, Template{Context: t.Context, Defaults: t.Defaults}.variables(value.NewDict(0)))
		}
		text := ""
		if err == nil {
			text, err = c.all()
		}
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

type addition struct {
	Name     string `salt:"name,required" doc:"The file's absolute path."`
	Text     any    `salt:"text" doc:"The text, or a list of texts, each added unless the file has it."`
	Makedirs bool   `salt:"makedirs" doc:"Create missing parent directories."`
	textSources
	ShowChanges bool `salt:"show_changes" default:"True" doc:"Give a diff."`
}

// planAddition finds the lines that the file lacks, and has decide plan their addition.
func (m *Module) planAddition(ctx context.Context, call fn.Call, function string, a addition,
	has func(text, chunk string) (bool, error), decide func(name, text string, lines []string) state.Plan,
) (plan state.Plan, _ error) {
	name, missing := existingName(ctx, function, a.Name)
	switch {
	case missing != nil && name != "" && call.Test:
		return touchState(ctx, call, touchStateArgs{touchArgs: touchArgs{Name: name}})
	case missing != nil && (name == "" || !a.Makedirs && !IsDir(dirname(name))):
		return plan, missing
	}
	chunks, err := m.readSources(ctx, call, name, a.textSources)
	if err == nil && chunks == nil {
		if chunks = texts(a.Text); a.Text == nil {
			err = fmt.Errorf("No text found to %s. Nothing %[1]sed", strings.TrimPrefix(function, "file."))
		}
	}
	e := &edit{}
	if err == nil && missing == nil {
		e, err = openEdit(ctx, name, Encoding{})
	}
	if err != nil {
		return plan, err
	}
	var lines []string
	for _, chunk := range chunks {
		if found, err := has(e.before, chunk); err != nil {
			return plan, err
		} else if !found {
			lines = append(lines, splitLines(chunk)...)
		}
	}
	if plan = decide(name, e.before, lines); missing == nil {
		return plan, nil
	}
	return preceded(plan, call, func() error { return cmp.Or(anyPerms.mkdirs(dirname(name)), touchArgs{Name: name}.touch()) }), nil
}

// hasLines reports whether text has chunk as whole lines, whatever the white space around the words.
func hasLines(text, chunk string) (bool, error) {
	words := strings.Fields(chunk)
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false, nil
		}
	}
	for i, word := range words {
		words[i] = pattern.Escape(word)
	}
	return search(`^\s*`+strings.Join(words, `\s*`)+`\s*$`, pattern.Multiline, strings.TrimPrefix(text, "\ufeff"))
}

// hasExactly takes chunk for a pattern, as Salt does, but also finds it as plain text.
func hasExactly(text, chunk string) (bool, error) {
	found, _ := search(chunk, pattern.Multiline, text) // text need not be a valid pattern
	return found || strings.Contains(text, chunk), nil
}

func (a addition) planLines(name, verb string, count int, shown string, commit func() error) state.Plan {
	if count == 0 {
		return state.Unchanged("File %s is in correct state", name)
	}
	if !a.ShowChanges {
		shown = hiddenDiff
	}
	changes := value.DictOf("diff", shown)
	return state.Plan{Comment: "File " + name + " is set to be updated", Changes: changes, Apply: func(context.Context) (state.Done, error) {
		if err := commit(); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: fmt.Sprintf("%s %d lines", verb, count), Changes: changes}, nil
	}}
}

type appendStateArgs struct {
	addition
	IgnoreWhitespace bool `salt:"ignore_whitespace" default:"True" doc:"Text counts as present whatever its spacing."`
}

func (m *Module) appendState(ctx context.Context, call fn.Call, a appendStateArgs) (state.Plan, error) {
	has := hasExactly
	if a.IgnoreWhitespace {
		has = hasLines
	}
	return m.planAddition(ctx, call, "file.append", a.addition, has, func(name, text string, lines []string) state.Plan {
		shown := ""
		if len(lines) > 0 {
			before := splitLines(text)
			shown = strings.Join(diffLines(before, slices.Concat(before, lines), "", ""), "\n")
		}
		return a.planLines(name, "Appended", len(lines), shown, func() error { return appendLines(name, lines) })
	})
}

type prependStateArgs struct {
	addition
	Header bool `salt:"header" doc:"The text counts as present only at the very start."`
}

func (m *Module) prependState(ctx context.Context, call fn.Call, a prependStateArgs) (state.Plan, error) {
	has := hasLines
	if a.Header {
		has = func(string, string) (bool, error) { return false, nil }
	}
	return m.planAddition(ctx, call, "file.prepend", a.addition, has, func(name, text string, lines []string) state.Plan {
		if existing := splitLines(text); a.Header && slices.Equal(lines, existing[:min(len(lines), len(existing))]) {
			lines = nil
		}
		e := &edit{path: name, before: text, after: terminated(lines) + text}
		return a.planLines(name, "Prepended", len(lines), value.Str(e.shown(true)), e.commit)
	})
}

// appendLines adds to the file itself, which suits logs and hard links. If that fails, the file is cut back.
func appendLines(path string, lines []string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return OSError(err, path)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	text, last := terminated(lines), make([]byte, 1)
	if _, err := file.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
		text = "\n" + text
	}
	if written, err := file.WriteString(text); err != nil {
		if written > 0 {
			_ = file.Truncate(info.Size()) // the write's error is the one to report
		}
		return OSError(err, path)
	}
	if info.Mode().IsRegular() && info.Size() > 0 {
		return OSError(file.Sync(), path)
	}
	return nil
}

type linesArgs struct {
	Path  string `salt:"path,required"`
	Lines []any  `salt:",args" doc:"The lines."`
	Args  []any  `salt:"args" doc:"The lines, for those that look like keyword arguments."`
}

func (a linesArgs) lines() []string {
	if a.Args != nil {
		return value.ListFrom(a.Args).Strings()
	}
	return value.ListFrom(a.Lines).Strings()
}

func appendFile(ctx context.Context, _ fn.Call, a linesArgs) (string, error) {
	path := expand(ctx, a.Path)
	return fmt.Sprintf(`Wrote %d lines to "%s"`, len(a.lines()), path), appendLines(path, a.lines())
}

func writeFile(ctx context.Context, _ fn.Call, a linesArgs) (string, error) {
	path := expand(ctx, a.Path)
	return fmt.Sprintf(`Wrote %d lines to "%s"`, len(a.lines()), path), WriteText(path, terminated(a.lines()))
}

func prependFile(ctx context.Context, _ fn.Call, a linesArgs) (string, error) {
	path := expand(ctx, a.Path)
	text, err := ReadText(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	return fmt.Sprintf(`Prepended %d lines to "%s"`, len(a.lines()), path), WriteText(path, terminated(a.lines())+text)
}
