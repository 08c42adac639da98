package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

type unit int

const (
	seconds unit = iota
	megabytes
	perSecond
	percent
	number
)

// rounded keeps two or three significant digits.
func rounded(x float64) string {
	switch {
	case x >= 10:
		return humanize.Comma(int64(x + 0.5))
	case x >= 1:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2g", x)
}

func (u unit) format(x float64) string {
	switch {
	case u == seconds && x < 1:
		return rounded(1000*x) + " ms"
	case u == seconds:
		return rounded(x) + " s"
	}
	return rounded(x) + map[unit]string{megabytes: " MB", perSecond: " a second", percent: "%"}[u]
}

func (r *result) cell(figure float64) string {
	if figure == 0 {
		return ""
	}
	return r.unit.format(figure)
}

// ratio is how many times better Brine is, or zero.
func (r *result) ratio() float64 {
	switch {
	case r.python == 0 || r.brine == 0:
		return 0
	case r.unit == perSecond:
		return r.brine / r.python
	}
	return r.python / r.brine
}

func (r *result) goal() string {
	var goals []string
	if r.lead > 0 {
		goals = append(goals, fmt.Sprintf("%gx", r.lead))
	}
	if r.limit > 0 {
		goals = append(goals, "under "+r.unit.format(r.limit))
	}
	text := strings.Join(goals, ", ")
	if r.ratio() > 0 && r.ratio() < r.lead || r.limit > 0 && r.brine >= r.limit {
		text += ": **missed**"
	}
	return text
}

func times(x float64) string {
	if x == 0 {
		return ""
	}
	return rounded(x) + "x"
}

// table leaves out the columns that are empty.
func table(results []*result) string {
	lines := [][]string{{"Measure", "Python Salt", "Brine", "Lead", "Goal", "Brine, ten times the size"}}
	for _, r := range results {
		if other := slices.IndexFunc(results, func(o *result) bool { return o.key == r.against }); other >= 0 {
			r.python = results[other].python
		}
		lines = append(lines, []string{r.title, r.cell(r.python), r.cell(r.brine), times(r.ratio()), r.goal(), r.cell(r.tenfold)})
	}
	lines = slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0])))
	var text strings.Builder
	for _, line := range lines {
		for column, cell := range line {
			if slices.ContainsFunc(lines[2:], func(other []string) bool { return other[column] != "" }) {
				text.WriteString("| " + cell + " ")
			}
		}
		text.WriteString("|\n")
	}
	return text.String()
}
