package output

import (
	"fmt"

	"brine/internal/value"
)

// findings draws compat.check's report, or that of each minion.
func (p *page) findings(data any) bool {
	reports, _ := data.(*value.Dict)
	if reports.List("findings") != nil {
		p.report(reports, map[string]string{"master": "On Brine's master:", "minions": "Only on Brine's minions:"})
		return true
	}
	for id := range reports.Named() {
		if reports.Dict(id).List("findings") == nil {
			return false
		}
		p.line(0, Cyan, p.oneLine(id), ":")
		p.report(reports.Dict(id), nil)
	}
	return reports.Len() > 0
}

func (p *page) report(report *value.Dict, headings map[string]string) {
	colors := map[string]Color{"blocks": LightRed, "unsupported": Red, "differs": Yellow, "note": Green}
	counts, heading := map[string]int{}, ""
	for _, item := range report.List("findings").Items() {
		finding, _ := item.(*value.Dict)
		if next := headings[finding.Text("on")]; next != heading {
			heading = next
			p.line(0, Cyan, heading)
		}
		where, kind := finding.Text("file"), finding.Text("kind")
		if finding.Has("line") {
			where += ":" + value.Str(finding.Get("line"))
		}
		counts[kind]++
		p.write("  ", p.oneLine(where), ": ", p.Colors.Paint(colors[kind], p.oneLine(kind)), ": ", p.oneLine(finding.Text("problem")), "\n")
	}
	p.write(fmt.Sprintf("Files read: %d. Blocks: %d. Unsupported: %d. Differs: %d. Notes: %d.\n",
		report.Int("files"), counts["blocks"], counts["unsupported"], counts["differs"], counts["note"]))
}
