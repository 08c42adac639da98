package output

import (
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/value"
)

// margin is where a state's comment and changes start.
const margin = "              "

// maxRunDepth bounds runs within runs, whose indentation grows with the square of the depth.
const maxRunDepth = 32

// report draws state runs. A fault anywhere in it means that the data is no state return.
type report struct {
	*page
	depth  int
	faulty bool
}

func (p *page) highstate(data any) bool {
	r := report{page: p}
	r.run(data, 1)
	return !r.faulty
}

// capture returns what draw writes, without its last newline, instead of keeping it on the page.
func (r *report) capture(draw func()) string {
	start := len(r.out)
	draw()
	text := string(r.out[start:])
	r.out = r.out[:start]
	return strings.TrimSuffix(text, "\n")
}

// unwrap finds the dict of hosts in what runners and the job cache put around it.
func unwrap(data any) any {
	for _, key := range []string{"return", "data"} {
		if dict, _ := data.(*value.Dict); dict.Has(key) {
			data = dict.Get(key)
		}
	}
	if dict, _ := data.(*value.Dict); dict.Len() == 1 {
		job := dict.Dict(dict.Keys().At(0))
		if hosts, ok := job.Dict("return").Lookup("data"); ok && job.Has("jid") && job.Has("fun") {
			return hosts
		}
	}
	return data
}

func (r *report) run(data any, level int) {
	switch hosts := unwrap(data).(type) {
	case nil, string:
		r.write(value.Str(hosts))
	case *value.Dict:
		masters := 0
		for host := range hosts.Named() {
			if strings.HasSuffix(host, "_master") {
				masters++
			}
		}
		for host, states := range hosts.Named() {
			if host == "retcode" && masters == 1 {
				continue
			}
			if dict, ok := states.(*value.Dict); ok && r.StateCompressIDs {
				states = compressIDs(dict)
			}
			r.host(host, states, level)
		}
	default:
		r.faulty = true
	}
}

// host draws one minion's part, and reports whether anything changed there.
func (r *report) host(name string, data any, level int) (changed bool) {
	if r.depth >= maxRunDepth {
		r.faulty = true
		return false
	}
	r.depth++
	defer func() { r.depth-- }()

	start, color := len(r.out), Green
	switch t := data.(type) {
	case string, bool, int64:
		for line := range lines(r.Disarm(value.Str(data))) {
			r.line(0, Green, "    ", line)
		}
		color, changed = Cyan, true
	case *value.List:
		color = LightRed
		r.line(4, color, "Data failed to compile:")
		for _, problem := range t.Strings() {
			r.line(0, color, "----------\n    ", r.Disarm(problem))
		}
	case *value.Dict:
		sum := r.states(t, level)
		r.summary(r.Disarm(name), sum)
		color, changed = sum.color, sum.changed > 0
	}
	r.out = slices.Insert(r.out, start, []byte(r.Colors.Paint(color, r.Disarm(name)+":")+"\n")...)
	return changed
}

// stateResult is one state's return.
type stateResult struct {
	*value.Dict
	module, id, name, function string
	result                     any
	// count is how many states compressIDs merged into this one.
	count int
}

// ordered returns the states in the order in which they ran.
func (r *report) ordered(data *value.Dict) []stateResult {
	states := make([]stateResult, 0, data.Len())
	for tag, item := range data.Named() {
		info, _ := item.(*value.Dict)
		if info.Len() > 0 && tag != "changes" && !info.Has("__run_num__") {
			r.write("The State execution failed to record the order in which all states were executed. ",
				"The state return missing data is:\n", codec.DumpPretty(info, codec.PrettyOptions{Indent: 1}), "\n")
		}
		if !info.Has("result") {
			continue
		}
		parts := strings.Split(tag, "_|-")
		if len(parts) < 4 || !info.Has("changes") || !info.Has("comment") {
			r.faulty = true
			return nil
		}
		states = append(states, stateResult{
			Dict: info, module: parts[0], id: parts[1], name: strings.Join(parts[2:len(parts)-1], "_|-"),
			function: parts[len(parts)-1], result: info.Get("result"), count: max(int(info.Int(mergedCount)), 1),
		})
	}
	slices.SortStableFunc(states, func(a, b stateResult) int { return int(a.Int("__run_num__") - b.Int("__run_num__")) })
	return states
}

func (r *report) states(data *value.Dict, level int) totals {
	sum := totals{color: Green}
	for _, state := range r.ordered(data) {
		changes, changed := r.changes(state, level)
		sum.add(state, changed)
		clean := value.Truth(state.result) && !changed
		if clean && (r.StateOutputDiff || !r.StateVerbose) {
			continue
		}
		color := Green
		switch {
		case state.result == false:
			color, sum.color = Red, Red
		case state.result == nil:
			color, sum.color = LightYellow, LightYellow
		case changed:
			color = Cyan
		}
		mode := strings.ToLower(r.StateOutput)
		if strings.HasSuffix(mode, "_id") {
			state.name = state.id
		}
		filtered := strings.HasPrefix(mode, "filter")
		switch {
		case strings.HasPrefix(mode, "terse"),
			strings.HasPrefix(mode, "mixed") && state.result != false,
			strings.HasPrefix(mode, "changes") && clean,
			filtered && namesResult(r.StateOutputTerse, state.result):
			r.terse(state, color)
		case filtered && namesResult(r.StateOutputExclude, state.result):
		default:
			r.full(state, color, changes)
			if state.Has("warnings") {
				sum.warnings++
			}
		}
	}
	return sum
}

// namesResult reports whether a list, or text with commas, holds True, False or None.
func namesResult(option, result any) bool {
	if list, ok := option.(*value.List); ok {
		return slices.Contains(list.Strings(), value.Str(result))
	}
	return option != nil && slices.Contains(strings.Split(value.Str(option), ","), value.Str(result))
}

// changes returns the text that follows "Changes:", and whether it shows any.
func (r *report) changes(state stateResult, level int) (text string, changed bool) {
	changes := state.Get("changes")
	dict, isDict := changes.(*value.Dict)
	hosts := dict.Dict("ret")
	switch name := state.Text("name"); {
	case hosts != nil && dict.Text("out") == "highstate":
		text = r.capture(func() {
			for host, states := range hosts.Named() {
				changed = r.host(host, states, 1) || changed
			}
		})
		if text == "" {
			return "", changed
		}
		return strings.ReplaceAll("\n"+text, "\n", "\n"+margin), changed
	case name == "state.orch" || name == "state.orchestrate" || name == "state.sls":
		text = r.capture(func() { r.run(changes, level+1) })
		indent := strings.Repeat(margin, level)
		return indent + strings.ReplaceAll("\n"+text, "\n", "\n"+indent), true
	case !value.Truth(changes):
		return "", false
	case !isDict:
		return "Invalid Changes data: " + r.Disarm(value.Str(changes)), true
	}
	return "\n" + r.capture(func() {
		start, plain := len(r.out), *r.Options
		plain.Failed = false
		inner := page{Options: &plain, out: r.out}
		inner.nest(changes, len(margin), "")
		inner.trimFrom(start)
		r.out = inner.out
	}), true
}

func (r *report) full(state stateResult, color Color, changes string) {
	r.line(0, color, "----------")
	r.line(4, color, "      ID: ", r.Disarm(state.id))
	r.line(4, color, "Function: ", r.Disarm(state.module), ".", r.Disarm(state.function))
	if state.name != state.id {
		r.line(4, color, "    Name: ", r.Disarm(state.name))
	}
	r.line(4, color, "  Result: ", value.Str(state.result))
	r.line(4, color, " Comment: ", r.Disarm(state.comment()))
	if r.StateOutputProfile && state.Has("start_time") {
		r.line(4, color, " Started: ", r.Disarm(value.Str(state.Get("start_time"))))
		duration := ""
		if spent, ok := state.Lookup("duration"); ok && spent != "" {
			duration = value.Str(spent) + " ms"
		}
		r.line(4, color, "Duration: ", r.Disarm(duration))
	}
	r.line(0, color, "     Changes:   ", changes)
	if state.Has("warnings") {
		wrapped := wrap(r.Disarm(state.warnings()), 80-len(margin))
		r.line(3, LightRed, " Warnings: ", strings.TrimSpace(strings.Join(wrapped, "\n"+margin)))
	}
}

func (s stateResult) warnings() string {
	if list := s.List("warnings"); list != nil {
		return strings.Join(list.Strings(), "\n")
	}
	return value.Str(s.Get("warnings"))
}

func (s stateResult) comment() string {
	comment := strings.ReplaceAll(strings.TrimSpace(value.Str(s.Get("comment"))), "\n", "\n"+margin)
	data, ok := s.Lookup("data")
	if !ok {
		return comment
	}
	switch t := data.(type) {
	case *value.List:
		return strings.Join(append([]string{comment}, t.Strings()...), " ")
	case *value.Dict:
		parts := []string{comment}
		for key, item := range t.Named() {
			parts = append(parts, key+": "+value.Str(item))
		}
		return strings.Join(parts, "\n\t\t")
	}
	return comment + " " + value.Str(data)
}
