package run

import (
	"fmt"
	"strings"

	"brine/internal/output"
	"brine/internal/value"
)

// maxNamed is how many of a wave's minions its line names.
const maxNamed = 8

// progressLine describes an event of a run in progress. Kind is the end of its tag.
func progressLine(o *output.Options, kind string, data *value.Dict) string {
	color, text := output.Cyan, ""
	switch kind {
	case "step/start":
		text = fmt.Sprintf("Running  %s (%s)", data.Text("id"), data.Text("fun"))
	case "wave":
		minions := data.List("minions").Strings()
		text = "  Wave   " + strings.Join(minions[:min(len(minions), maxNamed)], ", ")
		if more := len(minions) - maxNamed; more > 0 {
			text += fmt.Sprintf(" and %d more", more)
		}
	case "step/end":
		result := data.Get("result")
		text = fmt.Sprintf("%-8s %s", output.Outcome(result, value.Truth(data.Get("changed"))), data.Text("id"))
		if spent, ok := data.Get("duration").(float64); ok {
			text += fmt.Sprintf(" in %.0f ms", spent)
		}
		if color = output.Green; result == false {
			reason, _, _ := strings.Cut(data.Text("comment"), "\n")
			color, text = output.Red, text+": "+reason
		}
	case "progress":
		text = value.Str(data.Get("message"))
	default:
		return ""
	}
	return o.Colors.Paint(color, o.Disarm(text)) + "\n"
}
