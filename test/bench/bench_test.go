package main

import (
	"regexp"
	"strings"
	"testing"

	"brine/test/harness"
)

// The rows check their own work. This runs a few quick ones, and judges no figure.
func TestRowsRun(t *testing.T) {
	b := &bench{bin: harness.Bin(t), chosen: regexp.MustCompile(`^(ping|repair|orchestrate)$`)}
	var out strings.Builder
	if err := b.run(t.Context(), leadStages(), &out); err != nil {
		t.Fatal(err)
	}
	if rows := regexp.MustCompile(`\| [\d.,]+ m?s \|`).FindAllString(out.String(), -1); len(rows) != 3 {
		t.Errorf("the table has %d figures:\n%s", len(rows), &out)
	}
}

func TestTable(t *testing.T) {
	got := table([]*result{
		{row: row{key: "a", title: "Time", lead: 50}, python: 0.46, brine: 0.0046},
		{row: row{key: "b", title: "Rate", unit: perSecond, lead: 25}, python: 1200, brine: 24000},
		{row: row{key: "c", title: "Own rate", unit: perSecond, against: "b"}, brine: 120000},
		{row: row{key: "d", title: "Memory", unit: megabytes, limit: 20}, brine: 21},
	})
	const want = `| Measure | Python Salt | Brine | Lead | Goal |
| --- | --- | --- | --- | --- |
| Time | 460 ms | 4.6 ms | 100x | 50x |
| Rate | 1,200 a second | 24,000 a second | 20x | 25x: **missed** |
| Own rate | 1,200 a second | 120,000 a second | 100x |  |
| Memory |  | 21 MB |  | under 20 MB: **missed** |
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
