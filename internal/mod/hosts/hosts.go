// Package hosts manages the hosts file.
package hosts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the hosts execution module and the host states.
type Module struct {
	configured string
	editing    sync.Mutex
}

// New returns the module, which manages the file at path unless grains or pillar name another as hosts.file.
func New(path string) *Module { return &Module{configured: path} }

func (m *Module) path(call fn.Call) string {
	for _, source := range []*value.Dict{call.Opts, call.Grains, call.Pillar} {
		if path := source.Text("hosts.file"); path != "" {
			return path
		}
	}
	return m.configured
}

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("hosts.list_hosts", "Return each address's names.", reading(m, func(t table, _ fn.None) any {
			all := value.NewDict(0)
			for _, e := range t.entries() {
				if all.Set(e.ip, value.DictOf("aliases", value.ListFrom(e.names))); e.comment != "" {
					all.Dict(e.ip).Set("comment", e.comment)
				}
			}
			return all
		})),
		fn.Def("hosts.get_ip", "Return a name's first address, or ''.", reading(m, func(t table, a hostArgs) any {
			for _, e := range t.entries() {
				if slices.Contains(e.names, a.Host) {
					return e.ip
				}
			}
			return ""
		})),
		fn.Def("hosts.get_alias", "List an address's names.", reading(m, func(t table, a pairArgs) any { return t.find(a.IP).names })),
		fn.Def("hosts.has_pair", "Tell whether an address has a name.", reading(m, hasPair)),
		fn.Def("hosts.add_host", "Give an address a name.", m.writing(func(t *table, a pairArgs) { t.add(a.IP, a.entry().names...) })),
		fn.Def("hosts.rm_host", "Take a name from an address.", m.writing(func(t *table, a pairArgs) { t.remove(a.IP, a.entry().names...) })),
		fn.Def("hosts.set_host", "Replace an address's names.", m.writing(func(t *table, a pairArgs) { t.set(a.entry()) })),
	}
}

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("host.present", "Keep a name at its addresses.", planning(m, present)),
		state.Def("host.absent", "Keep a name from addresses.", planning(m, absent)),
		state.Def("host.only", "Keep exactly these names at an address.", planning(m, only)),
	}
}

type hostArgs struct {
	Host string `salt:"host,required"`
}

type hasPairArgs struct {
	IP    string   `salt:"ip,required"`
	Alias []string `salt:"alias" doc:"A name, or a list of which it must have all."`
}

func hasPair(t table, a hasPairArgs) any {
	return len(a.Alias) > 0 && t.find(a.IP).has(a.Alias)
}

type pairArgs struct {
	IP      string `salt:"ip,required"`
	Alias   string `salt:"alias"`
	Comment string `salt:"comment"`
}

func (a pairArgs) entry() entry { return entry{a.IP, a.Comment, strings.Fields(a.Alias)} }

func reading[A any](m *Module, answer func(table, A) any) func(context.Context, fn.Call, A) (any, error) {
	return func(_ context.Context, call fn.Call, a A) (any, error) {
		lines, err := atomicfile.ReadLines(m.path(call))
		return answer(lines, a), err
	}
}

func (m *Module) writing(change func(*table, pairArgs)) func(context.Context, fn.Call, pairArgs) (bool, error) {
	return func(_ context.Context, call fn.Call, a pairArgs) (bool, error) {
		return true, m.edit(call, func(t *table) error {
			change(t, a)
			return a.entry().check()
		})
	}
}

func (m *Module) edit(call fn.Call, change func(*table) error) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	before, err := atomicfile.ReadLines(m.path(call))
	if err != nil {
		return err
	}
	after := table(slices.Clone(before))
	if err := change(&after); err != nil || slices.Equal(before, after) {
		return err
	}
	return atomicfile.WriteLines(m.path(call), after, atomicfile.Options{Perm: 0o644})
}

// report is what an edit has to say, before and after.
type report struct {
	forecast, done, warnings []string
	expected, changes        *value.Dict
}

func (r *report) say(forecast, done string) {
	r.forecast, r.done = append(r.forecast, forecast), append(r.done, done)
}

// planning makes a state of an edit, by trying it on a copy of the file.
func planning[A any](m *Module, change func(*table, A) (report, error)) func(context.Context, fn.Call, A) (state.Plan, error) {
	return func(_ context.Context, call fn.Call, a A) (state.Plan, error) {
		lines, err := atomicfile.ReadLines(m.path(call))
		if err != nil {
			return state.Plan{}, err
		}
		r, err := change((*table)(&lines), a)
		plan := state.Plan{Comment: strings.Join(r.forecast, "\n"), Changes: r.expected, Warnings: r.warnings}
		if r.changes.Len() > 0 {
			plan.Apply = func(context.Context) (state.Done, error) {
				err := m.edit(call, func(t *table) (err error) {
					r, err = change(t, a)
					return err
				})
				if err != nil {
					return state.Done{}, err
				}
				return state.Done{Comment: strings.Join(r.done, "\n"), Changes: r.changes}, nil
			}
		}
		return plan, err
	}
}

type presentArgs struct {
	Name    string   `salt:"name,required"`
	IP      []string `salt:"ip,required"`
	Comment string   `salt:"comment"`
	Clean   bool     `salt:"clean" default:"False" doc:"Take the name from every other address."`
}

func present(t *table, a presentArgs) (r report, err error) {
	r.changes = value.NewDict(0)
	r.expected = r.changes
	record := func(kind, ip, text, forecast, done string) {
		if !r.changes.Has(kind) {
			r.changes.Set(kind, value.NewDict(1))
		}
		r.changes.Dict(kind).Set(ip, value.ListOf(text))
		r.say(forecast, done)
	}
	names := splitNames(a.Name)
	for _, ip := range a.IP {
		if err := (entry{ip, a.Comment, names}).check(); err != nil {
			return r, err
		}
		if e := t.find(ip); e.has(names) && (a.Comment == "" || a.Comment == e.comment) {
			text := fmt.Sprintf("Host %s (%s) already present", a.Name, ip)
			r.say(text, text)
		}
	}
	for _, ip := range a.IP {
		if pair := a.Name + " (" + ip + ")"; t.add(ip, names...) {
			record("added", ip, a.Name, "Host "+pair+" would be added", "Added host "+pair)
		}
	}
	for _, e := range t.entries() {
		switch pair := a.Name + " (" + e.ip + ")"; {
		case slices.Contains(a.IP, e.ip) && a.Comment != "" && a.Comment != e.comment:
			e.comment, pair = a.Comment, e.ip+" ("+a.Comment+")"
			t.set(e)
			record("comment_added", e.ip, a.Comment, "Comment for "+pair+" would be added", "Set comment for host "+pair)
		case slices.Contains(a.IP, e.ip) || !e.has(names):
		case a.Clean:
			t.remove(e.ip, names...)
			record("removed", e.ip, a.Name, "Host "+pair+" would be removed", "Removed host "+pair)
		default:
			r.warnings = append(r.warnings, fmt.Sprintf("Host %[1]s present for IP address %[2]s. To get rid of this warning, either run this state "+
				"with 'clean' set to True to remove %[1]s from %[2]s, or add %[2]s to the 'ip' argument.", a.Name, e.ip))
		}
	}
	return r, nil
}

type absentArgs struct {
	Name string   `salt:"name,required"`
	IP   []string `salt:"ip,required"`
}

func absent(t *table, a absentArgs) (r report, err error) {
	for _, ip := range a.IP {
		if pair := a.Name + " (" + ip + ")"; t.remove(ip, splitNames(a.Name)...) {
			r.changes = value.DictOf("host", a.Name)
			r.say("Host "+pair+" needs to be removed", "Removed host "+pair)
		} else {
			r.say("Host "+pair+" already absent", "Host "+pair+" already absent")
		}
	}
	return r, nil
}

type onlyArgs struct {
	Name      string   `salt:"name,required" doc:"The address."`
	Hostnames []string `salt:"hostnames,required"`
}

func only(t *table, a onlyArgs) (r report, err error) {
	wanted := entry{ip: a.Name, names: strings.Fields(strings.Join(a.Hostnames, " "))}
	before, after := strings.Join(t.find(a.Name).names, " "), strings.Join(wanted.names, " ")
	if before == after {
		r.say(fmt.Sprintf(`IP address %s already set to "%s"`, a.Name, after), "")
		return r, nil
	}
	t.set(wanted)
	change := fmt.Sprintf(`%s from "%s" to "%s"`, a.Name, before, after)
	r.say("Would change "+change, "successfully changed "+change)
	r.changes = value.DictOf(a.Name, value.DictOf("old", before, "new", after))
	return r, wanted.check()
}
