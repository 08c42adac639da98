package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type keyvalueArgs struct {
	Name            string  `salt:"name,required" doc:"The file's path."`
	Key             *string `salt:"key"`
	Value           any     `salt:"value"`
	KeyValues       any     `salt:"key_values" doc:"Several keys and their values."`
	Separator       string  `salt:"separator" default:"=" doc:"What comes between key and value."`
	Append          bool    `salt:"append_if_not_found"`
	Prepend         bool    `salt:"prepend_if_not_found"`
	SearchOnly      bool    `salt:"search_only" doc:"Has no effect."`
	ShowChanges     bool    `salt:"show_changes" default:"True" doc:"List the changed lines."`
	IgnoreIfMissing bool    `salt:"ignore_if_missing" doc:"A missing file is no error."`
	Count           int     `salt:"count" default:"1" doc:"How many lines of a key to keep; -1 is all."`
	Uncomment       *string `salt:"uncomment" doc:"Characters to strip from the start of a key's line."`
	KeyIgnoreCase   bool    `salt:"key_ignore_case"`
	ValueIgnoreCase bool    `salt:"value_ignore_case"`
	CreateIfMissing bool    `salt:"create_if_missing" doc:"Create a missing file."`
	Prune           bool    `salt:"prune" doc:"Remove every line that starts with none of the keys."`
}

func (a keyvalueArgs) pairs() (*value.Dict, error) {
	pairs, isDict := a.KeyValues.(*value.Dict)
	switch {
	case a.Key != nil && a.Value != nil && isDict:
		return nil, errors.New("file.keyvalue can not combine key_values with key and value")
	case a.Key != nil && a.Value != nil:
		return value.DictOf(*a.Key, a.Value), nil
	case !value.Truth(a.KeyValues):
		return nil, errors.New("file.keyvalue key and value not supplied and key_values is empty")
	case !isDict:
		return nil, errors.New("file.keyvalue key and value not supplied and key_values is not a dictionary")
	}
	return pairs, nil
}

// keyEditor rewrites a file of keys and values.
type keyEditor struct {
	keyvalueArgs
	keys []*wantedKey
	// byName holds the keys as they are compared.
	byName map[string]*wantedKey

	lines, diff, pruned []string
	changes             int
}

type wantedKey struct {
	name  string
	value any
	// left is how many more of the key's lines are kept.
	left int
}

func keyvalue(ctx context.Context, _ fn.Call, a keyvalueArgs) (plan state.Plan, _ error) {
	pairs, err := a.pairs()
	if err != nil {
		return plan, err
	}
	name := expand(ctx, a.Name)
	if err := CheckLinks(ctx, name); err != nil {
		return plan, err
	}
	text, err := ReadText(name)
	if errors.Is(err, fs.ErrNotExist) && a.CreateIfMissing {
		a.Append = true
	} else if err != nil {
		return state.Plan{Comment: "unable to open " + name, Failed: !a.IgnoreIfMissing}, nil
	}
	ed := &keyEditor{keyvalueArgs: a, byName: map[string]*wantedKey{}}
	plain, eol := withLF(text)
	ed.run(pairs, plain)
	if ed.changes == 0 && len(ed.pruned) == 0 {
		return plan, nil
	}
	plan.Comment = fmt.Sprintf("File %s is set to be changed (%d lines modified, %d deleted)", name, ed.changes, len(ed.pruned))
	if a.ShowChanges {
		plan.Comment += "\nPredicted diff:\n\r\t\t" + strings.Join(ed.diff, "\r\t\t")
		plan.Changes = value.DictOf("diff", strings.Join(ed.diff, ""))
	}
	plan.Apply = func(context.Context) (state.Done, error) {
		if err := WriteText(name, strings.ReplaceAll(strings.Join(ed.lines, ""), "\n", eol)); err != nil {
			return state.Done{}, fmt.Errorf("%s not writable: %w", name, err)
		}
		return state.Done{Comment: fmt.Sprintf("Changed %d, deleted %d lines", ed.changes, len(ed.pruned)), Changes: plan.Changes}, nil
	}
	return plan, nil
}

func fold(text string, ignoreCase bool) string {
	if ignoreCase {
		return strings.ToLower(text)
	}
	return text
}

func (ed *keyEditor) run(pairs *value.Dict, text string) {
	for name, wanted := range pairs.Named() {
		key := &wantedKey{name: name, value: wanted, left: ed.Count}
		ed.keys, ed.byName[fold(name, ed.KeyIgnoreCase)] = append(ed.keys, key), key
	}
	for line := range strings.Lines(text) {
		ed.editLine(line)
	}
	ed.addMissing()
	for _, line := range ed.pruned {
		ed.diff = slices.Insert(ed.diff, min(1, len(ed.diff)), "- "+line)
	}
}

func (ed *keyEditor) editLine(line string) {
	bare := strings.TrimLeft(line, whitespace)
	if ed.Uncomment != nil {
		bare = strings.TrimLeft(line, *ed.Uncomment)
	}
	startsLine := func(key *wantedKey) bool {
		return strings.HasPrefix(fold(bare, ed.KeyIgnoreCase), fold(key.name, ed.KeyIgnoreCase))
	}
	if ed.Prune && !slices.ContainsFunc(ed.keys, startsLine) {
		ed.pruned = append(ed.pruned, line)
		return
	}
	name, have, separated := strings.Cut(bare, ed.Separator)
	key := ed.byName[fold(name, ed.KeyIgnoreCase)]
	if key == nil || !separated {
		ed.lines = append(ed.lines, line)
		return
	}
	same := fold(strings.TrimSpace(have), ed.ValueIgnoreCase) == fold(strings.TrimSpace(value.Str(key.value)), ed.ValueIgnoreCase)
	stale := !same || key.left == 0
	if commented := len(bare) < len(line); commented {
		stale = key.left > 0
	}
	if stale {
		ed.diff, ed.changes = append(ed.diff, "- "+line), ed.changes+1
		if line = ""; key.left != 0 {
			line = name + ed.Separator + value.Str(key.value) + "\n"
			ed.diff = append(ed.diff, "+ "+withType(line, key.value))
		}
	}
	if key.left > 0 {
		key.left--
	}
	ed.lines = append(ed.lines, line)
}

func withType(line string, v any) string {
	if _, ok := v.(string); ok {
		return line
	}
	return fmt.Sprintf("%s (from %s type)\n", strings.TrimRight(line, whitespace), value.TypeName(v))
}

func (ed *keyEditor) addMissing() {
	var added, shown []string
	for _, key := range ed.keys {
		if key.left > 0 && (ed.Append || ed.Prepend) {
			line := key.name + ed.Separator + value.Str(key.value) + "\n"
			added, shown = append(added, line), append(shown, "+ "+line)
		}
	}
	switch ed.changes += len(added); {
	case added == nil:
	case ed.Append:
		ed.lines = slices.Concat([]string{withFinalNewline(strings.Join(ed.lines, ""), "\n")}, added)
		ed.diff = slices.Concat(ed.diff, []string{"- <EOF>\n"}, shown, []string{"+ <EOF>\n"})
	default:
		slices.Reverse(added)
		slices.Reverse(shown)
		ed.lines, ed.diff = slices.Concat(added, ed.lines), slices.Concat([]string{"  <SOF>\n"}, shown, ed.diff)
	}
}
