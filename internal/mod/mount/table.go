package mount

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"brine/internal/host/atomicfile"
)

// entry is a line of fstab, or of /proc/mounts, which has the same form.
type entry struct {
	device, dir, fstype, opts, dump, pass string
}

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 3 || fields[0][0] == '#' {
		return e, false
	}
	fields = append(fields, "", "", "")
	return entry{
		unescape(fields[0]), filepath.Clean(unescape(fields[1])), fields[2],
		cmp.Or(unescape(fields[3]), "defaults"), cmp.Or(fields[4], "0"), cmp.Or(fields[5], "0"),
	}, true
}

// unescape reads \040 and the like, and Salt's backslash before a blank.
func unescape(field string) string {
	var plain []byte
	for i := 0; i < len(field); i++ {
		if field[i] != '\\' {
			plain = append(plain, field[i])
		} else if code, err := strconv.ParseUint(field[i+1:min(i+4, len(field))], 8, 8); err == nil && i+4 <= len(field) {
			plain, i = append(plain, byte(code)), i+3
		} else if !strings.HasPrefix(field[i+1:], " ") {
			plain = append(plain, '\\')
		}
	}
	return string(plain)
}

func (e entry) String() string {
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace
	return escape(e.device) + "\t\t" + escape(e.dir) + "\t" + escape(e.fstype) + "\t" + escape(e.opts) + "\t" + e.dump + " " + e.pass
}

func (e entry) options() []string { return strings.Split(e.opts, ",") }

// indexIn finds the line of which e is the newer form, or gives -1. Swap goes by its device.
// The rest goes by the mount point, and among several lines for that by the device.
func (e entry) indexIn(lines []string) int {
	found := -1
	for i, line := range lines {
		other, ok := parseEntry(line)
		switch samePlace := ok && e.fstype != "swap" && other.dir == e.dir; {
		case (samePlace || ok && e.fstype == "swap") && sameDevice(other.device, e.device):
			return i
		case samePlace && found < 0:
			found = i
		}
	}
	return found
}

func readTable(path string) (entries []entry, err error) {
	lines, err := atomicfile.ReadLines(path)
	for _, line := range lines {
		if e, ok := parseEntry(line); ok {
			entries = append(entries, e)
		}
	}
	return entries, err
}

// listed returns the line of an fstab that e would replace, or nil.
func (e entry) listed(fstab string) (*entry, error) {
	lines, err := atomicfile.ReadLines(fstab)
	if i := e.indexIn(lines); i >= 0 {
		found, _ := parseEntry(lines[i])
		return &found, nil
	}
	return nil, err
}

// flagsShown are the options that the kernel lists whenever they are in force.
var flagsShown = []string{"ro", "rw", "noexec", "nosuid", "nodev", "noatime", "nodiratime", "sync"}

// lacks lists the wanted options that the kernel contradicts. It shows neither the
// defaults nor the options of mount(8) itself, so silence on any other says nothing.
func (e entry) lacks(wanted, ignored []string) (missing []string) {
	shown := e.options()
	for _, option := range wanted {
		key, setting, hasValue := strings.Cut(option, "=")
		differs := func(other string) bool {
			current, sameKey := strings.CutPrefix(other, key+"=")
			have, haveNumber := quantity(current)
			want, wantNumber := quantity(setting)
			if page := int64(os.Getpagesize()); key == "size" { // the kernel rounds it up
				have, want = (have+page-1)/page, (want+page-1)/page
			}
			return sameKey && haveNumber && wantNumber && have != want
		}
		switch {
		case slices.Contains(ignored, key) || slices.Contains(ignored, option):
			continue
		case hasValue && slices.Contains([]string{"size", "commit", "nr_inodes"}, key) && slices.ContainsFunc(shown, differs):
		case slices.Contains(flagsShown, option) && !slices.Contains(shown, option):
		case slices.Contains([]string{"exec", "suid", "dev"}, option) && slices.Contains(shown, "no"+option):
		default:
			continue
		}
		missing = append(missing, option)
	}
	slices.Sort(missing)
	return missing
}

// drift lists the options that differ between an fstab's entry and the wanted ones, and that the kernel has not caught up with.
func (e entry) drift(listed entry, wanted, ignored []string) (changed []string) {
	matters := func(option string) bool {
		key, _, _ := strings.Cut(option, "=")
		return !slices.Contains(ignored, key) && !slices.Contains(ignored, option) && !forUserspace(key)
	}
	for _, option := range wanted {
		if matters(option) && !slices.Contains(listed.options(), option) && !slices.Contains(e.options(), option) {
			changed = append(changed, option)
		}
	}
	for _, option := range listed.options() {
		if matters(option) && slices.Contains(flagsShown, option) && option != "rw" && !slices.Contains(wanted, option) && slices.Contains(e.options(), option) {
			changed = append(changed, option)
		}
	}
	return changed
}

// forUserspace reports whether an option is only for mount(8), its helpers or systemd.
func forUserspace(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), "x-") || slices.Contains([]string{
		"defaults", "nofail", "nobootwait", "_netdev", "auto", "noauto", "comment", "user", "nouser", "users", "owner", "group", "bg", "fg", "retry",
	}, key)
}

// quantity reads a number with an optional k, m or g.
func quantity(text string) (int64, bool) {
	digits := strings.TrimRight(text, "kmgKMG")
	n, err := strconv.ParseInt(digits, 10, 64)
	return n << map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(text[len(digits):])], err == nil
}
