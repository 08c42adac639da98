package output

import (
	"fmt"
	"strconv"
	"strings"

	"brine/internal/value"
)

const (
	mergedCount   = "__merged__"
	mergedChanges = "compressed changes"
)

// Outcome is the word with which terse output sums up a state's return.
func Outcome(result any, changed bool) string {
	switch {
	case result == false:
		return "Failed"
	case result == nil:
		return "Differs"
	case changed:
		return "Changed"
	}
	return "Clean"
}

func (r *report) terse(state stateResult, color Color) {
	layout, custom := r.StateTabular.(string)
	tabular, timed := r.StateTabular == true, r.StateOutputProfile && state.Has("start_time")
	if state.Has("warnings") && !custom {
		r.write(r.Colors.Paint(LightRed, "Warnings:\n"+r.Disarm(state.warnings())))
		if tabular {
			r.write("\n")
		}
	}
	switch {
	case custom:
	case tabular && timed:
		layout = "{0}{6[start_time]} [{6[duration]:>7} ms] {2:>10}.{3:<10} {4:7}   Name: {1}{5}"
	case tabular:
		layout = "{0}{2:>10}.{3:<10} {4:7}   Name: {1}{5}"
	case timed:
		layout = " {0} Name: {1} - Function: {2}.{3} - Result: {4} - Started: {6[start_time]} - Duration: {6[duration]} ms{5}"
	default:
		layout = " {0} Name: {1} - Function: {2}.{3} - Result: {4}{5}"
	}
	r.fill(layout, state.Dict, []string{
		r.Colors[color], r.Disarm(state.name), r.Disarm(state.module), r.Disarm(state.function),
		Outcome(state.result, value.Truth(state.Get("changes"))), r.Colors[Reset],
	})
	r.write("\n")
}

// fill writes a state_tabular format: {0} to {5} are the fields and {6[key]}
// is from the state's return, each with an optional alignment and width.
func (r *report) fill(layout string, state *value.Dict, fields []string) {
	for {
		literal, rest, found := strings.Cut(layout, "{")
		r.write(literal)
		if !found {
			return
		}
		var field string
		field, layout, _ = strings.Cut(rest, "}")
		field, spec, _ := strings.Cut(field, ":")
		field = strings.TrimSuffix(field, "!s")
		var text string
		if key, ok := strings.CutPrefix(field, "6["); ok {
			text = r.Disarm(value.Str(state.Get(strings.TrimSuffix(key, "]"))))
		} else if i, err := strconv.Atoi(field); err == nil && i >= 0 && i < len(fields) {
			text = fields[i]
		}
		width, _ := strconv.Atoi(strings.TrimLeft(spec, "<^>")) // no digits means no padding
		r.write(align(text, (spec + "<")[0], min(width, 1000)))
	}
}

// compressIDs merges the states that one declaration with "names" made, if they ended alike.
func compressIDs(states *value.Dict) *value.Dict {
	type kind struct{ module, id, sls, result string }
	kindOf := func(tag string, info *value.Dict) kind {
		module, _, _ := strings.Cut(tag, "_|-")
		return kind{module, value.Str(info.Get("__id__")), value.Str(info.Get("__sls__")), value.Str(info.Get("result"))}
	}
	counts := map[kind]int{}
	for tag := range states.Named() {
		info := states.Dict(tag)
		if !info.Has("__id__") || !info.Has("__sls__") {
			return states
		}
		counts[kindOf(tag, info)]++
	}
	merged := value.NewDict(len(counts))
	for tag := range states.Named() {
		info := states.Dict(tag)
		k := kindOf(tag, info)
		if counts[k] == 1 {
			merged.Set(tag, info)
			continue
		}
		tag = fmt.Sprintf("%s_|-%s (%d)_|-state_compressed_%s_%s_%s%s",
			k.module, k.id, counts[k], k.sls, k.id, k.result, tag[max(strings.LastIndex(tag, "_|-"), 0):])
		if first := merged.Dict(tag); first != nil {
			mergeState(first, info)
			continue
		}
		info = info.Copy()
		info.Set(mergedCount, counts[k])
		merged.Set(tag, info)
	}
	return merged
}

func mergeState(into, state *value.Dict) {
	into.Set("__run_num__", min(into.Int("__run_num__"), state.Int("__run_num__")))
	into.Set("duration", rounded(millis(into)+millis(state), 3))
	into.Set("start_time", min(into.Text("start_time"), state.Text("start_time")))
	if !value.Truth(state.Get("changes")) {
		return
	}
	const mine = "__merged_changes__"
	all := into.Dict(mine)
	if all == nil {
		all = value.NewDict(2)
		if value.Truth(into.Get("changes")) {
			all.Set(value.Str(into.Get("name")), into.Get("changes"))
		}
		into.Set(mine, all)
		into.Set("changes", value.DictOf(mergedChanges, all))
	}
	all.Set(value.Str(state.Get("name")), state.Get("changes"))
}
