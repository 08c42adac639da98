package hosts

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// table is the lines of a hosts file. An edit rewrites only those that it concerns.
type table []string

type entry struct {
	ip, comment string
	names       []string
}

// parseEntry gives an entry without an address for a blank line or a comment.
func parseEntry(line string) (e entry) {
	line, comment, _ := strings.Cut(line, "#")
	if fields := strings.Fields(line); len(fields) > 0 {
		return entry{ip: fields[0], names: fields[1:], comment: strings.TrimSpace(comment)}
	}
	return entry{}
}

func (e entry) String() string {
	if e.comment != "" {
		return e.ip + "\t\t" + strings.Join(e.names, " ") + "\t\t# " + e.comment
	}
	return e.ip + "\t\t" + strings.Join(e.names, " ")
}

func (e entry) has(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(e.names, name) })
}

// splitNames divides a state's name at its spaces. What is blank or has a line break is left for check to refuse.
func splitNames(text string) []string {
	if strings.TrimSpace(text) == "" || strings.ContainsAny(text, "\r\n") {
		return []string{text}
	}
	return strings.Fields(text)
}

// check keeps an entry to one line that means what it says.
func (e entry) check() error {
	if _, err := netip.ParseAddr(e.ip); err != nil || strings.ContainsAny(e.ip, "# \t\r\n") {
		return fmt.Errorf("Invalid IP Address for %s (%s)", strings.Join(e.names, " "), e.ip)
	}
	if slices.Contains(e.names, "") || strings.ContainsAny(strings.Join(e.names, ""), "# \t\r\n") || strings.ContainsAny(e.comment, "\r\n") {
		return fmt.Errorf("%q is not a valid hosts entry", e.String())
	}
	return nil
}

// entries merges the lines of each address, in order of appearance.
func (t table) entries() (all []entry) {
	position := map[string]int{}
	for _, line := range t {
		e := parseEntry(line)
		if i, seen := position[e.ip]; seen {
			if all[i].names = append(all[i].names, e.names...); e.comment != "" {
				all[i].comment = e.comment
			}
		} else if e.ip != "" {
			position[e.ip], all = len(all), append(all, e)
		}
	}
	return all
}

func (t table) find(ip string) entry {
	for _, e := range t.entries() {
		if e.ip == ip {
			return e
		}
	}
	return entry{ip: ip}
}

// set puts the entry in place of its address's lines. One without names removes them.
func (t *table) set(e entry) {
	concerned := func(line string) bool { return parseEntry(line).ip == e.ip && e.ip != "" }
	first := slices.IndexFunc(*t, concerned)
	if *t = slices.DeleteFunc(*t, concerned); first < 0 {
		first = len(*t)
	}
	if len(e.names) > 0 {
		*t = slices.Insert(*t, first, e.String())
	}
}

func (t *table) add(ip string, names ...string) (added bool) {
	e := t.find(ip)
	for _, name := range names {
		if !slices.Contains(e.names, name) {
			e.names, added = append(e.names, name), true
		}
	}
	if added {
		t.set(e)
	}
	return added
}

// remove leaves the address's other lines as they are, of which a block list has thousands.
func (t *table) remove(ip string, names ...string) (removed bool) {
	kept, doomed := (*t)[:0], func(name string) bool { return slices.Contains(names, name) }
	for _, line := range *t {
		if e := parseEntry(line); e.ip == ip && slices.ContainsFunc(e.names, doomed) {
			removed = true
			if e.names = slices.DeleteFunc(e.names, doomed); len(e.names) == 0 {
				continue
			}
			line = e.String()
		}
		kept = append(kept, line)
	}
	*t = kept
	return removed
}
