package slsutil

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"

	"brine/internal/fn"
)

type bannerArgs struct {
	Width      uint16  `salt:"width" default:"72"`
	Comment    string  `salt:"commentchar" default:"#"`
	Border     string  `salt:"borderchar" default:"#"`
	BlockStart *string `salt:"blockstart"`
	BlockEnd   *string `salt:"blockend"`
	Title      string  `salt:"title" default:"THIS FILE IS MANAGED BY SALT - DO NOT EDIT"`
	Text       string  `salt:"text" default:"The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning."`
	Newline    bool    `salt:"newline"`
}

func banner(_ context.Context, _ fn.Call, a bannerArgs) (string, error) {
	length := utf8.RuneCountInString
	spaces := func(n int) string { return strings.Repeat(" ", max(n, 0)) }
	left, right := strings.TrimRight(a.Comment, " \t"), strings.TrimSpace(a.Comment)
	inner := int(a.Width) - length(left) - length(right)
	textWidth := inner - 2
	if textWidth <= 0 {
		return "", fn.Invalidf("Width is too small to render banner")
	}
	_, size := utf8.DecodeRuneInString(a.Border)
	border := a.Comment + strings.Repeat(a.Border[:size], inner) + right
	spacer := a.Comment + spaces(int(a.Width)-2*length(a.Comment)) + a.Comment
	framed := func(line string, indent int) string {
		return left + " " + spaces(indent) + line + spaces(textWidth-length(line)-indent) + " " + right
	}

	var block []string
	if a.BlockStart != nil {
		block = append(block, *a.BlockStart)
	}
	block = append(block, border, spacer)
	for _, line := range wrap(a.Title, textWidth) {
		margin := textWidth - length(line)
		block = append(block, framed(line, margin/2+margin&textWidth&1)) // as Python centres
	}
	block = append(block, spacer)
	for _, line := range wrap(a.Text, textWidth) {
		block = append(block, framed(line, 0))
	}
	block = append(block, border)
	if a.BlockEnd != nil {
		block = append(block, *a.BlockEnd)
	}
	if a.Newline {
		block = append(block, "")
	}
	return strings.Join(block, "\n"), nil
}

func wrap(text string, width int) []string {
	words := strings.Join(strings.Fields(text), " ")
	return strings.FieldsFunc(wordwrap.WrapString(words, uint(width)), func(r rune) bool { return r == '\n' })
}
