package file

import (
	"context"
	"fmt"
	"os"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/state"
	"brine/internal/value"
)

// suffix is the backup argument of the editing functions: what a backup's name ends in, or False for none.
type suffix string

// UnmarshalValue implements bind.Unmarshaler.
func (s *suffix) UnmarshalValue(v any) error {
	if *s = ""; value.Truth(v) {
		*s = suffix(value.Str(v))
	}
	return nil
}

// edit is a change to the text of an existing file.
type edit struct {
	// given is the path that the user wrote, and path the file that it leads to.
	given, path   string
	before, after string
	encoding      Encoding
	backup        suffix
}

func openEdit(ctx context.Context, path string, encoding Encoding) (*edit, error) {
	e := &edit{given: expand(ctx, path), encoding: encoding}
	if e.path = RealPath(e.given); !Exists(e.path) {
		return nil, fn.Invalidf("File not found: %s", e.path)
	}
	data, err := ReadText(e.path)
	if err != nil {
		return nil, fmt.Errorf("Unable to open file '%s'. Exception: %w", e.path, err)
	}
	if !encoding.given() && !isText(data) {
		return nil, fn.Invalidf("Cannot perform string replacements on a binary file: %s", e.path)
	}
	e.before, err = encoding.Decode(data)
	e.after = e.before
	return e, err
}

func (e *edit) changed() bool { return e.before != e.after }

// shown is the diff, or if that is not wanted only whether there is one.
func (e *edit) shown(showChanges bool) any {
	if !showChanges {
		return e.changed()
	}
	return Diff(byteLines(e.before), byteLines(e.after))
}

func (e *edit) commit() error {
	if !e.changed() {
		return nil
	}
	data, err := e.encoding.Encode(e.after, "strict")
	if err != nil {
		return err
	}
	if e.backup != "" {
		if err := duplicate(e.path, e.path+string(e.backup)); err != nil {
			return fmt.Errorf("Unable to create the backup file of %s: %w", e.path, err)
		}
	}
	return WriteText(e.path, data)
}

// WriteText replaces a file, which keeps its owner and mode.
func WriteText(path, text string) error {
	return OSError(atomicfile.Copy(path, strings.NewReader(text), atomicfile.Options{}), path)
}

// linkBackup gives a link that was edited through a backup link of its own.
func (e *edit) linkBackup() error {
	target, err := os.Readlink(e.given)
	if err != nil || e.backup == "" || !e.changed() {
		return nil
	}
	return placeLink(os.Symlink, target+string(e.backup), e.given+string(e.backup))
}

// planEdit is the plan of the states whose only change is a diff.
func planEdit(changed bool, shown any, forecast string, commit func() error) state.Plan {
	if !changed {
		return state.Unchanged("No changes needed to be made")
	}
	changes := value.DictOf("diff", shown)
	return state.Plan{Comment: forecast, Changes: changes, Apply: func(context.Context) (state.Done, error) {
		if err := commit(); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: "Changes were made", Changes: changes}, nil
	}}
}

// existingName is followedName for a state that edits a file.
func existingName(ctx context.Context, function, name string) (string, error) {
	name, err := followedName(ctx, function, name)
	if err == nil && !Exists(name) {
		err = fmt.Errorf("%s: file not found", name)
	}
	return name, err
}

// withFinalNewline ends text that is not empty with a line break.
func withFinalNewline(text, eol string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + eol
}

// lineEnding is how the first line of text ends.
func lineEnding(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

// withLF returns text without the CRs of its line ends, and the ending to put back. A file that mixes both kinds stays as it is.
func withLF(text string) (plain, eol string) {
	if count := strings.Count(text, "\r\n"); count == 0 || count < strings.Count(text, "\n") {
		return text, "\n"
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), "\r\n"
}
