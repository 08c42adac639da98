package file

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/state"
	"brine/internal/value"
)

// byteSize is a number of bytes, or text such as 5k, 5KiB (both binary) or 5kB (decimal).
type byteSize int64

// UnmarshalValue implements bind.Unmarshaler.
func (s *byteSize) UnmarshalValue(v any) error {
	text := strings.ToLower(strings.TrimSpace(value.Str(v)))
	unit := strings.TrimLeft(text, "0123456789.")
	count, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.TrimSpace(unit)
	base, power := 1024.0, 0
	if unit != "" && unit != "b" {
		if power = strings.IndexByte("kmgtp", unit[0]) + 1; unit[1:] == "b" {
			base = 1000
		}
		if power == 0 || !slices.Contains([]string{"", "b", "ib"}, unit[1:]) {
			err = strconv.ErrSyntax
		}
	}
	if err != nil {
		return fmt.Errorf("'%s' is not a size such as 10M", text)
	}
	*s = byteSize(count * math.Pow(base, float64(power)))
	return nil
}

type tidiedArgs struct {
	Name        string           `salt:"name,required" doc:"The directory's absolute path."`
	Age         int              `salt:"age" doc:"Remove what is at least this many days old."`
	Matches     []string         `salt:"matches" doc:"Only names that match these regular expressions."`
	Rmdirs      bool             `salt:"rmdirs" doc:"Remove directories too, once nothing in them is to be kept."`
	Size        byteSize         `salt:"size" doc:"Remove what is at least this large."`
	Exclude     []string         `salt:"exclude" doc:"Keep names that match these regular expressions."`
	FullPath    bool             `salt:"full_path_match" doc:"Match whole paths instead of names."`
	Followlinks bind.Unsupported `salt:"followlinks"`
	Clock       string           `salt:"time_comparison" default:"atime" doc:"atime, mtime or ctime."`
	Operator    string           `salt:"age_size_logical_operator" default:"OR" doc:"AND needs both the age and the size."`
	Only        string           `salt:"age_size_only" doc:"age or size ignores the other."`
	Rmlinks     bool             `salt:"rmlinks" default:"True" doc:"Remove symlinks too."`
}

func tidied(ctx context.Context, _ fn.Call, a tidiedArgs) (plan state.Plan, err error) {
	if a.Name, err = followedName(ctx, "file.tidied", a.Name); err != nil {
		return plan, err
	}
	if !IsDir(a.Name) {
		return plan, fmt.Errorf("%s does not exist or is not a directory.", a.Name)
	}
	doomed, err := a.doomed()
	if err != nil || len(doomed) == 0 {
		return state.Unchanged("Nothing to remove from directory %s", a.Name), err
	}
	plan = state.Plan{Comment: a.Name + " is set for tidy", Changes: value.DictOf("removed", value.ListFrom(doomed))}
	plan.Apply = func(context.Context) (state.Done, error) {
		removed, err := removeAll(doomed)
		return state.Done{
			Comment: fmt.Sprintf("Removed %d files or directories from directory %s", len(removed), a.Name),
			Changes: value.DictOf("removed", value.ListFrom(removed)),
		}, err
	}
	return plan, nil
}

// doomed lists what is to go, children first. What is too young, too small or excluded keeps its directory.
func (a tidiedArgs) doomed() (doomed []string, _ error) {
	keep := keepSet{}
	for _, level := range slices.Backward(walk(a.Name, -1)) {
		for _, path := range slices.Concat(level.files, level.dirs) {
			st, err := stat(path, false)
			if err != nil {
				continue
			}
			name := basename(path)
			if a.FullPath {
				name = path
			}
			excluded, err := matchesAny(a.Exclude, name)
			if err != nil {
				return nil, err
			}
			matched, err := matchesAny(a.Matches, name)
			switch {
			case err != nil:
				return nil, err
			case excluded || !a.due(st):
				keep.add(path)
			case keep[path], !matched && a.Matches != nil:
			case hasType(st, syscall.S_IFDIR) && !a.Rmdirs, hasType(st, syscall.S_IFLNK) && !a.Rmlinks:
			default:
				doomed = append(doomed, path)
			}
		}
	}
	return doomed, nil
}

func matchesAny(sources []string, text string) (bool, error) {
	for _, source := range sources {
		re, err := pattern.Compile(source, 0)
		if err != nil {
			return false, err
		}
		if match, err := re.Match(text); match != nil || err != nil {
			return match != nil, err
		}
	}
	return false, nil
}

// due ignores a limit that was not given. Salt's takes it for zero, and so removes everything.
func (a tidiedArgs) due(st *syscall.Stat_t) bool {
	stamp := st.Atim
	switch strings.ToLower(a.Clock) {
	case "mtime":
		stamp = st.Mtim
	case "ctime":
		stamp = st.Ctim
	}
	day := func(t time.Time) int { _, offset := t.Zone(); return int((t.Unix() + int64(offset)) / 86400) }
	old := day(time.Now())-day(time.Unix(stamp.Unix())) >= a.Age || a.Age <= 0
	large := a.Size <= 0 || hasType(st, syscall.S_IFREG) && st.Size >= int64(a.Size)
	switch only := strings.ToLower(a.Only); {
	case only == "age":
		return old
	case only == "size":
		return large
	case strings.EqualFold(a.Operator, "and") || a.Age <= 0 || a.Size <= 0:
		return old && large
	}
	return old || large
}
