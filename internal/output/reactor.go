package output

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"brine/internal/value"
)

// reactions draws reactor.history as a table.
func (p *page) reactions(data any) bool {
	rows, ok := data.(*value.List)
	if !ok {
		return false
	}
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TIME\tEVENT\tTAG\tFILE\tOUTCOME\tJID\tRESULT")
	for _, item := range rows.Items() {
		row, ok := item.(*value.Dict)
		if !ok {
			return false
		}
		file := row.Text("file")
		if row.Has("line") {
			file += ":" + value.Str(row.Get("line"))
		}
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n",
			localTime(row).Format(time.DateTime), row.Int("event"), p.oneLine(row.Text("tag")), p.oneLine(file), row.Text("outcome"),
			cmp.Or(row.Text("jid"), "-"), p.oneLine(cmp.Or(row.Text("reason"), row.Text("result"), "-")))
	}
	_ = table.Flush() // a buffer cannot fail
	p.write(text.String())
	return true
}

func localTime(row *value.Dict) time.Time {
	at, _ := time.Parse(time.RFC3339, row.Text("time"))
	return at.Local()
}

func (p *page) oneLine(text string) string { return p.Disarm(strings.Join(strings.Fields(text), " ")) }

// trace draws reactor.trace as a tree, with each time counted from the first cause.
func (p *page) trace(data any) bool {
	root, _ := data.(*value.Dict)
	if !root.Has("effects") {
		return false
	}
	p.write(localTime(root).Format(time.DateTime+".000 MST"), "\n")
	p.traced(root, localTime(root), "", "")
	return true
}

func (p *page) traced(node *value.Dict, start time.Time, branch, stem string) {
	words := []string{node.Text("kind"), node.Text("name")}
	for _, detail := range [][2]string{{"#", "event"}, {"from ", "sender"}, {"", "jid"}, {"on ", "tgt"}} {
		if item, ok := node.Lookup(detail[1]); ok {
			words = append(words, detail[0]+value.Str(item))
		}
	}
	label := strings.Join(words, " ")
	for _, key := range []string{"outcome", "reason"} {
		if node.Has(key) {
			label += ": " + node.Text(key)
		}
	}
	if node.Has("more") {
		label += " (not all of it is shown)"
	}
	if label = p.oneLine(label); node.Has("asked") {
		label = p.Colors.Paint(LightCyan, label+"  <--")
	}
	p.write(fmt.Sprintf("%+10.3fs  ", localTime(node).Sub(start).Seconds()), branch, label, "\n")
	effects := node.List("effects").Items()
	for i, item := range effects {
		if effect, _ := item.(*value.Dict); i < len(effects)-1 {
			p.traced(effect, start, stem+"|- ", stem+"|  ")
		} else {
			p.traced(effect, start, stem+"`- ", stem+"   ")
		}
	}
}
