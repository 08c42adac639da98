package output

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"brine/internal/bind"
	"brine/internal/value"
)

type tableOptions struct {
	Indent       int    `salt:"out.table.nested_indent"`
	RowsKey      string `salt:"out.table.rows_key"`
	LabelsKey    string `salt:"out.table.labels_key"`
	HasHeader    bool   `salt:"out.table.has_header" default:"True"`
	SeparateRows bool   `salt:"out.table.separate_rows" default:"True"`
	Justify      string `salt:"out.table.justify" default:"center"`
	Width        int    `salt:"out.table.width" default:"50"`
	// Nil means Salt's own.
	RowDelimiter *string `salt:"out.table.row_delimiter"`
	Delimiter    *string `salt:"out.table.delim"`
	Prefix       *string `salt:"out.table.prefix"`
	Suffix       *string `salt:"out.table.suffix"`
}

func textOr(option *string, standard string) string {
	if option == nil {
		return standard
	}
	return *option
}

type table struct {
	*page
	tableOptions
}

func (p *page) table(data any) bool {
	t := table{page: p}
	return bind.Into(p.Opts.Copy(), &t.tableOptions) == nil && t.find(data, max(t.Indent, p.NestedIndent))
}

// find draws each list in data as a table.
func (t *table) find(data any, indent int) bool {
	if rows, ok := data.(*value.List); ok && t.RowsKey == "" {
		return t.list(rows, nil, indent)
	}
	dict, _ := data.(*value.Dict)
	if t.RowsKey != "" && dict.List(t.RowsKey) != nil {
		return t.list(dict.List(t.RowsKey), dict.Get(t.LabelsKey), indent)
	}
	for _, e := range sortedEntries(dict) {
		inner := indent
		if t.RowsKey == "" {
			t.indent(indent)
			t.write(t.Colors.Paint(DarkGray, t.Disarm(e.name)), ":\n")
			t.line(indent, DarkGray, "----------")
			if _, isList := e.item.(*value.List); !isList {
				inner += 4
			}
		}
		if !t.find(e.item, inner) {
			return false
		}
	}
	return true
}

// cells returns a row's texts; a dict's go in the order of its keys.
func cells(row any) (texts []string, ok bool) {
	switch t := row.(type) {
	case string:
		return []string{t}, true
	case *value.List:
		return t.Strings(), true
	case *value.Dict:
		for _, e := range sortedEntries(t) {
			texts = append(texts, value.Str(e.item))
		}
		return texts, true
	}
	return nil, false
}

func (t *table) list(list *value.List, labels any, indent int) bool {
	if list.Len() == 0 {
		return true
	}
	header, _ := cells(labels)
	if first, ok := list.At(0).(*value.Dict); ok && header == nil {
		for _, e := range sortedEntries(first) {
			header = append(header, title(strings.ReplaceAll(e.name, "_", " ")))
		}
	}
	var rows [][]string
	if header != nil {
		rows = append(rows, header)
	}
	for _, item := range list.Items() {
		row, ok := cells(item)
		if !ok {
			return false
		}
		rows = append(rows, row)
	}
	t.draw(rows, indent+4, t.HasHeader && header != nil)
	return true
}

func title(text string) string {
	previous := ' '
	return strings.Map(func(r rune) rune {
		inWord := unicode.IsLetter(previous)
		if previous = r; inWord {
			return unicode.ToLower(r)
		}
		return unicode.ToTitle(r)
	}, text)
}

// fold breaks a cell's text at blanks.
func (t *table) fold(text string) []string {
	var folded []string
	for paragraph := range strings.SplitSeq(t.Disarm(text), "\n") {
		words := strings.Split(paragraph, " ")
		line := words[0]
		for _, word := range words[1:] {
			if utf8.RuneCountInString(line)+utf8.RuneCountInString(word) >= t.Width {
				folded, line = append(folded, line), word
			} else {
				line += " " + word
			}
		}
		folded = append(folded, line)
	}
	return folded
}

// layOut returns the lines of each cell of each row, and each column's width.
func (t *table) layOut(rows [][]string) (folded [][][]string, widths []int) {
	for _, row := range rows {
		var texts [][]string
		for column, text := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			texts = append(texts, t.fold(text))
			for _, line := range texts[column] {
				widths[column] = max(widths[column], utf8.RuneCountInString(line))
			}
		}
		folded = append(folded, texts)
	}
	return folded, widths
}

// rowLine returns line n of a row, and whether any cell reaches that far.
func (t *table) rowLine(row [][]string, n int, widths []int) (line string, used bool) {
	how := byte('^')
	if strings.EqualFold(t.Justify, "left") {
		how = '<'
	} else if strings.EqualFold(t.Justify, "right") {
		how = '>'
	}
	texts := make([]string, len(widths))
	for column, width := range widths {
		if column < len(row) && n < len(row[column]) {
			texts[column], used = row[column][n], true
		}
		texts[column] = align(texts[column], how, width)
	}
	return textOr(t.Prefix, "| ") + strings.Join(texts, textOr(t.Delimiter, " | ")) + textOr(t.Suffix, " |"), used
}

func (t *table) draw(rows [][]string, indent int, header bool) {
	folded, widths := t.layOut(rows)
	blank, _ := t.rowLine(nil, 0, widths)
	rule := strings.Repeat(textOr(t.RowDelimiter, "-"), utf8.RuneCountInString(blank))
	if t.SeparateRows {
		t.line(indent, LightGray, rule)
	}
	for i, row := range folded {
		for n := 0; ; n++ {
			line, used := t.rowLine(row, n, widths)
			if !used {
				break
			}
			t.line(indent, White, line)
		}
		if t.SeparateRows || header && i == 0 {
			t.line(indent, LightGray, rule)
		}
	}
}
