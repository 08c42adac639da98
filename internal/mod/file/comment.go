package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

type commenting struct {
	Regex string `salt:"regex,required" doc:"What the lines start with, without the comment character."`
	Char  string `salt:"char" default:"#" doc:"The comment character."`
}

// toggle comments or uncomments the matching lines, and returns those before and after.
func (c commenting) toggle(e *edit, comment bool) (before, after []string, _ error) {
	core, end := strings.TrimRight(strings.TrimLeft(c.Regex, "^"), "$"), ""
	if strings.HasSuffix(c.Regex, "$") {
		end = `\r?$`
	}
	flags, core := cutInlineFlags(core)
	source := flags + "(" + strings.TrimLeft(core, "^") + ")" + end
	if !comment {
		source = flags + pattern.Escape(c.Char) + `\s*` + source[len(flags):]
	}
	re, err := pattern.Compile(source, 0)
	if err != nil {
		return nil, nil, err
	}
	lines := fileLines(e.before)
	for i, line := range lines {
		if match, err := re.Match(line); err != nil {
			return nil, nil, err
		} else if match == nil {
			continue
		}
		if lines[i] = strings.TrimLeft(line, c.Char); comment {
			lines[i] = c.Char + line
		}
		before, after = append(before, line), append(after, lines[i])
	}
	e.after = strings.Join(lines, "")
	return before, after, nil
}

// cutInlineFlags separates a leading "(?i)" or its like, which must stay at the start of a pattern.
func cutInlineFlags(source string) (flags, rest string) {
	if inner, ok := strings.CutPrefix(source, "(?"); ok {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(inner, "aiLmsux"), ")"); ok {
			return source[:len(source)-len(rest)], rest
		}
	}
	return "", source
}

type commentArgs struct {
	Path string `salt:"path,required"`
	commenting
	Backup suffix `salt:"backup" default:".bak" doc:"The suffix of a copy of the old file, or False."`
}

type commentLineArgs struct {
	Path string `salt:"path,required"`
	commenting
	Comment bool   `salt:"cmnt" default:"True" doc:"False uncomments."`
	Backup  suffix `salt:"backup" default:".bak" doc:"The suffix of a copy of the old file, or False."`
}

func commentLine(ctx context.Context, _ fn.Call, a commentLineArgs) (any, error) {
	e, err := openEdit(ctx, a.Path, Encoding{})
	if err != nil {
		return nil, err
	}
	before, after, err := a.toggle(e, a.Comment)
	if e.backup = a.Backup; err != nil || before == nil {
		return false, err
	}
	return Diff(before, after), e.commit()
}

func commenter(comment bool) func(context.Context, fn.Call, commentArgs) (any, error) {
	return func(ctx context.Context, call fn.Call, a commentArgs) (any, error) {
		return commentLine(ctx, call, commentLineArgs{a.Path, a.commenting, comment, a.Backup})
	}
}

type uncommentStateArgs struct {
	Name string `salt:"name,required" doc:"The file's absolute path."`
	commenting
	Backup suffix `salt:"backup" default:".bak" doc:"The suffix of a copy of the old file, or False."`
}

type commentStateArgs struct {
	uncommentStateArgs
	IgnoreMissing bool `salt:"ignore_missing" doc:"A pattern that matches nothing is no error."`
}

var errNoPattern = errors.New("Pattern not found")

func commentState(ctx context.Context, _ fn.Call, a commentStateArgs) (state.Plan, error) {
	flags, core := cutInlineFlags(a.Regex)
	core, char := strings.TrimSuffix(strings.TrimPrefix(core, "^"), "$"), pattern.Escape(a.Char)
	plan, err := a.plan(ctx, "comment", flags+`^(?!\s*`+char+`)\s*`+core, flags+char+core, core)
	if errors.Is(err, errNoPattern) && a.IgnoreMissing {
		return state.Unchanged("Pattern not found and ignore_missing set to True"), nil
	}
	return plan, err
}

func uncommentState(ctx context.Context, _ fn.Call, a uncommentStateArgs) (state.Plan, error) {
	flags, core := cutInlineFlags(a.Regex)
	core = strings.TrimLeft(core, "^")
	return a.plan(ctx, "uncomment", flags+pattern.Escape(a.Char)+`[ \t]*`+core, flags+`^[ \t]*`+core, a.Regex)
}

// plan toggles the lines if the pattern pending matches the file, after which wanted must.
func (a uncommentStateArgs) plan(ctx context.Context, verb, pending, wanted, shown string) (plan state.Plan, err error) {
	if a.Name, err = existingName(ctx, "file."+verb, a.Name); err != nil {
		return plan, err
	}
	e, err := openEdit(ctx, a.Name, Encoding{})
	if err != nil {
		return plan, err
	}
	holds := func(source, text string) bool {
		found, failure := search(source, pattern.Multiline, strings.ReplaceAll(text, "\r\n", "\n"))
		err = cmp.Or(err, failure)
		return found
	}
	if !holds(pending, e.before) {
		if !holds(wanted, e.before) {
			return plan, cmp.Or(err, fmt.Errorf("%s: %w", shown, errNoPattern))
		}
		return state.Unchanged("Pattern already %sed", verb), err
	}
	e.backup = a.Backup
	plan = state.Plan{Comment: "File " + a.Name + " is set to be updated", Changes: value.DictOf(a.Name, "updated")}
	plan.Apply = func(context.Context) (done state.Done, _ error) {
		if _, _, err := a.toggle(e, verb == "comment"); err != nil {
			return done, err
		}
		if err := e.commit(); err != nil {
			return done, err
		}
		if e.changed() {
			done.Changes = value.DictOf("diff", e.shown(true))
		}
		if !holds(wanted, e.after) {
			return done, fmt.Errorf("Expected %sed lines not found", verb)
		}
		done.Comment = strings.ToUpper(verb[:1]) + verb[1:] + "ed lines successfully"
		return done, nil
	}
	return plan, nil
}
