package codec

import (
	"slices"
	"strings"
	"unicode"

	"brine/internal/value"
)

// ParseArgs types command-line words and splits off those of the form
// name=value. The values of the names in verbatim stay text.
func ParseArgs(words []string, verbatim ...string) (args []any, kwargs *value.Dict) {
	kwargs = value.NewDict(0)
	for _, word := range words {
		switch name, text, ok := CutKeyword(word); {
		case !ok:
			args = append(args, ParseArg(word))
		case slices.Contains(verbatim, name):
			kwargs.Set(name, text)
		default:
			kwargs.Set(name, ParseArg(text))
		}
	}
	return args, kwargs
}

// ParseItems is ParseArgs for a list in which only some items are words. The others stay as they are.
func ParseItems(items []any) (args []any, kwargs *value.Dict) {
	kwargs = value.NewDict(0)
	for _, item := range items {
		word, isText := item.(string)
		if !isText {
			args = append(args, item)
			continue
		}
		positional, keywords := ParseArgs([]string{word})
		args = append(args, positional...)
		kwargs.Update(keywords)
	}
	return args, kwargs
}

// CutKeyword splits name=value. As in Salt, a==b is not of that form, nor is text of several lines.
func CutKeyword(word string) (name, text string, ok bool) {
	name, text, ok = strings.Cut(strings.TrimSuffix(word, "\n"), "=")
	if !ok || name == "" || strings.HasPrefix(text, "=") || strings.Contains(text, "\n") {
		return "", "", false
	}
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || r != '.' && r != '-' && !unicode.IsNumber(r)) {
			return "", "", false
		}
	}
	return name, text, true
}

// ParseArg types one command-line word: it is YAML where that gives a scalar
// or a bracketed collection, and text otherwise.
func ParseArg(word string) any {
	trimmed := strings.TrimSpace(word)
	switch {
	case word == "None":
		return nil
	case trimmed == "", trimmed == "---", trimmed == "...", word == "|", word == "!", strings.ContainsAny(word, "\t\r\n"),
		strings.Contains(word, "_") && allDigits(strings.ReplaceAll(trimmed, "_", "")):
		return word
	}
	v, err := LoadPeersYAML(word)
	if err != nil {
		return word
	}
	keep := true
	switch v.(type) {
	case nil, string:
		keep = !strings.Contains(word, "#") // what looks like a comment is part of the word
	case *value.Dict:
		keep = word[0] == '{'
	case *value.List:
		keep = word[0] == '['
	case value.Bytes:
		keep = false
	}
	if !keep {
		return word
	}
	return v
}
