package file

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/value"
)

type findArgs struct {
	Path     string           `salt:"path,required" doc:"Where to start: a path or a glob."`
	Actions  []string         `salt:",args" doc:"print or delete."`
	MinDepth int              `salt:"mindepth"`
	MaxDepth *int             `salt:"maxdepth"`
	Print    string           `salt:"print" doc:"What to give of each: path, name, size, type, mode, mtime, user, group, md5."`
	Delete   string           `salt:"delete" doc:"Delete the matches of these types; a is all."`
	Test     bool             `salt:"test" doc:"Only list what delete would remove."`
	Exec     bind.Unsupported `salt:"exec"`
	Criteria *value.Dict      `salt:",kwargs" doc:"name, iname, regex, iregex, type, owner, group, size, mtime and grep."`
}

// criterion tests one file.
type criterion func(path string, st *syscall.Stat_t) bool

func find(ctx context.Context, _ fn.Call, a findArgs) (any, error) {
	var criteria []criterion
	for key, given := range a.Criteria.Named() {
		test, err := parseCriterion(ctx, key, value.Str(given))
		if !value.Truth(given) {
			err = fmt.Errorf(`missing value for "%s" option`, key)
		}
		if err != nil {
			return "error: " + err.Error(), nil
		}
		criteria = append(criteria, test)
	}
	if slices.Contains(a.Actions, "delete") {
		a.Delete = "f"
	}
	var found []any
	for _, path := range a.candidates(expand(ctx, a.Path)) {
		st, err := stat(path, true)
		if err != nil || slices.ContainsFunc(criteria, func(test criterion) bool { return !test(path, st) }) {
			continue
		}
		if _, letter := fileType(st); a.Delete != "" && !strings.ContainsAny(a.Delete, "a"+letter) {
			continue
		}
		if a.Print != "" || a.Delete == "" {
			found = append(found, describeFound(ctx, path, st, commaSeparated(cmp.Or(a.Print, "path"))))
		}
		if a.Delete != "" && (a.Test || remove(path) == nil) {
			found = append(found, path)
		}
	}
	slices.SortStableFunc(found, value.Order)
	return found, ctx.Err()
}

func commaSeparated(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (a findArgs) candidates(glob string) (paths []string) {
	depth := -1
	if a.MaxDepth != nil {
		depth = max(*a.MaxDepth, 0)
	}
	for _, top := range Glob(glob) {
		if a.MinDepth < 1 {
			paths = append(paths, top)
		}
		for _, level := range walk(top, depth) {
			if strings.Count(join(level.dir, "")[len(join(top, "")):], "/")+1 >= a.MinDepth {
				paths = append(append(paths, level.dirs...), level.files...)
			}
		}
	}
	return paths
}

func parseCriterion(ctx context.Context, key, text string) (criterion, error) {
	switch key {
	case "name", "iname":
		return nameCriterion(strings.NewReplacer(".", `\.`, "?", ".?", "*", ".*", "+", `\+`).Replace(text)+"$", key[0] == 'i')
	case "regex", "iregex":
		return nameCriterion(text, key[0] == 'i')
	case "type":
		if unknown := strings.Trim(text, "bcdflps, "); unknown != "" {
			return nil, fmt.Errorf(`invalid file type "%c"`, unknown[0])
		}
		return func(path string, st *syscall.Stat_t) bool {
			_, letter := fileType(st)
			return strings.Contains(text, letter) || strings.Contains(text, "l") && isLink(path)
		}, nil
	case "owner", "group":
		return accountCriterion(ctx, key == "group", text)
	case "size":
		return sizeCriterion(text)
	case "mtime":
		return ageCriterion(text)
	case "grep":
		if _, err := pattern.Compile(text, 0); err != nil {
			return nil, fmt.Errorf(`invalid regular expression: "%s"`, text)
		}
		return func(path string, st *syscall.Stat_t) bool {
			if !hasType(st, syscall.S_IFREG) {
				return false
			}
			content, err := ReadText(path)
			found, _ := search(text, 0, content)
			return found && err == nil
		}, nil
	}
	return nil, fmt.Errorf(`invalid option "%s"`, key)
}

func nameCriterion(source string, ignoreCase bool) (criterion, error) {
	var flags pattern.Flags
	if ignoreCase {
		flags = pattern.IgnoreCase
	}
	re, err := pattern.Compile(source, flags)
	if err != nil {
		return nil, fmt.Errorf(`invalid regular expression: "%s"`, source)
	}
	return func(path string, _ *syscall.Stat_t) bool { match, _ := re.Match(basename(path)); return match != nil }, nil
}

func accountCriterion(ctx context.Context, group bool, text string) (criterion, error) {
	var ids []int
	for _, name := range commaSeparated(text) {
		id, err := strconv.Atoi(name)
		noun := "user"
		if err != nil && group {
			id, noun = Account{name}.gid(ctx), "group"
		} else if err != nil {
			id = Account{name}.uid(ctx)
		}
		if ids = append(ids, id); id < 0 {
			return nil, fmt.Errorf(`no such %s "%s"`, noun, name)
		}
	}
	return func(_ string, st *syscall.Stat_t) bool {
		return group && slices.Contains(ids, int(st.Gid)) || !group && slices.Contains(ids, int(st.Uid))
	}, nil
}

func sizeCriterion(text string) (criterion, error) {
	number, unit := strings.ToLower(strings.TrimLeft(strings.TrimSpace(text), "+-")), 1.0
	if power := strings.Index("bkmgt", number[max(len(number)-1, 0):]); power >= 0 && number != "" {
		number, unit = number[:len(number)-1], math.Pow(1024, float64(power))
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		return nil, fmt.Errorf(`invalid size: "%s"`, text)
	}
	least, most := int64(count*unit), int64(count*unit+unit-1)
	if strings.HasPrefix(text, "-") {
		least, most = 0, least
	} else if strings.HasPrefix(text, "+") {
		most = math.MaxInt64
	}
	return func(_ string, st *syscall.Stat_t) bool { return least <= st.Size && st.Size <= most }, nil
}

// ageCriterion reads an age such as 1w2d or 3h: at least so old, or with "-" at most.
func ageCriterion(text string) (criterion, error) {
	age, rest := 0.0, strings.ToLower(strings.ReplaceAll(strings.TrimLeft(text, "+-"), " ", ""))
	for i, unit := range "wdhms" {
		if number, after, ok := strings.Cut(rest, string(unit)); ok {
			if count, err := strconv.ParseFloat(number, 64); err == nil {
				age, rest = age+count*[]float64{7 * 86400, 86400, 3600, 60, 1}[i], after
			}
		}
	}
	if rest != "" || !strings.ContainsAny(text, "0123456789") {
		return nil, fmt.Errorf("invalid time interval: '%s'", text)
	}
	limit := time.Now().Unix() - int64(age)
	return func(_ string, st *syscall.Stat_t) bool { return (st.Mtim.Sec > limit) == strings.HasPrefix(text, "-") }, nil
}

func describeFound(ctx context.Context, path string, st *syscall.Stat_t, fields []string) any {
	facts := value.NewList(len(fields))
	for _, field := range fields {
		switch field {
		case "path":
			facts.Append(path)
		case "name":
			facts.Append(basename(path))
		case "size":
			facts.Append(st.Size)
		case "type":
			_, letter := fileType(st)
			facts.Append(letter)
		case "mode":
			facts.Append(int64(st.Mode & 0o777))
		case "mtime":
			facts.Append(st.Mtim.Sec)
		case "user":
			facts.Append(userOf(ctx, st.Uid).given)
		case "group":
			facts.Append(groupOf(ctx, st.Gid).given)
		case "md5":
			var sum fileserver.Sum
			if hasType(st, syscall.S_IFREG) {
				sum, _ = fileserver.HashFile(path, "md5") // an unreadable file has none
			}
			facts.Append(sum.Hex)
		}
	}
	if facts.Len() == 1 {
		return facts.At(0)
	}
	return facts
}
