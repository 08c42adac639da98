package output

import (
	"fmt"
	"strconv"
	"strings"

	"brine/internal/value"
)

// totals sums up one minion's run.
type totals struct {
	succeeded, failed, untried, changed, warnings int
	// Parallel states overlap, so only the longest counts.
	serialMillis, parallelMillis float64
	color                        Color
}

func (t *totals) add(state stateResult, changed bool) {
	switch {
	case state.result == nil:
		t.untried += state.count
	case value.Truth(state.result):
		t.succeeded += state.count
	default:
		t.failed += state.count
	}
	if changed && state.count > 1 {
		t.changed += max(state.Dict.Dict("changes").Dict(mergedChanges).Len(), 1)
	} else if changed {
		t.changed++
	}
	if state.Has("__parallel__") {
		t.parallelMillis = max(t.parallelMillis, millis(state.Dict))
	} else {
		t.serialMillis += millis(state.Dict)
	}
}

// millis is a state's duration; one that cannot be read counts as none.
func millis(state *value.Dict) float64 {
	if spent, ok := state.Get("duration").(float64); ok {
		return spent
	}
	spent, _ := strconv.ParseFloat(strings.TrimSuffix(value.Str(state.Get("duration")), " ms"), 64)
	return spent
}

// rounded is Python's round.
func rounded(number float64, places int) float64 {
	number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'f', places, 64), 64)
	return number
}

func (r *report) summary(host string, t totals) {
	total := t.succeeded + t.untried + t.failed
	width := len("Succeeded: ")
	if total > 0 {
		width += len(strconv.Itoa(max(t.succeeded, t.untried, t.failed, t.warnings)))
	}
	rule := strings.Repeat("-", width)
	count := func(label string, n any) string {
		return label + ": " + align(value.Str(value.Of(n)), '>', width-len(label)-2)
	}
	r.line(0, Cyan, "\nSummary for ", host, "\n", rule)
	r.write(r.Colors.Paint(Green, count("Succeeded", t.succeeded+t.untried)), r.changeCounts(t), "\n")
	failures := Cyan
	if t.failed > 0 {
		failures = Red
	}
	r.line(0, failures, count("Failed", t.failed))
	if r.StateOutputPct && total > 0 {
		r.line(0, Green, count("Success %", rounded(float64(t.succeeded+t.untried)/float64(total)*100, 2)))
		r.line(0, failures, count("Failure %", rounded(float64(t.failed)/float64(total)*100, 2)))
	}
	if t.warnings > 0 {
		r.line(0, LightRed, count("Warnings", t.warnings))
	}
	r.line(0, Cyan, rule, fmt.Sprintf("\nTotal states run: %*d", width-7, total))
	if r.StateOutputProfile {
		spent, unit := t.serialMillis+t.parallelMillis, "ms"
		if spent > 999 {
			spent, unit = spent/1000, "s"
		}
		r.line(0, Cyan, fmt.Sprintf("Total run time: %*.3f %s", width-5, spent, unit))
	}
}

func (r *report) changeCounts(t totals) string {
	var parts []string
	if t.untried > 0 {
		parts = append(parts, r.Colors.Paint(LightYellow, "unchanged="+strconv.Itoa(t.untried)))
	}
	if t.changed > 0 {
		parts = append(parts, r.Colors.Paint(Green, "changed="+strconv.Itoa(t.changed)))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
