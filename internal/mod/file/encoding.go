package file

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"brine/internal/pattern"
	"brine/internal/value"
)

// Encoding is a text encoding by Python's name for it. The zero value leaves bytes as they are.
type Encoding struct {
	name  string
	codec encoding.Encoding
	holds func(rune) bool // nil when it holds every character
}

// UnmarshalValue implements bind.Unmarshaler.
func (e *Encoding) UnmarshalValue(v any) error {
	if !value.Truth(v) {
		return nil
	}
	e.name = value.Str(v)
	switch name := plainName(e.name); name {
	case "utf8":
		e.codec = encoding.Nop
	case "utf8sig":
		e.codec = unicode.UTF8BOM
	case "ascii", "usascii":
		e.codec, e.holds = encoding.Nop, func(r rune) bool { return r < utf8.RuneSelf }
	case "utf16":
		e.codec = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "utf16le":
		e.codec = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "utf16be":
		e.codec = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case "utf32":
		e.codec = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case "utf32le":
		e.codec = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case "utf32be":
		e.codec = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	default:
		return e.setCodePage(name)
	}
	return nil
}

func (e *Encoding) setCodePage(name string) error {
	for _, candidate := range charmap.All {
		if page, ok := candidate.(*charmap.Charmap); ok && plainName(page.String()) == name {
			e.codec, e.holds = page, func(r rune) bool { _, ok := page.EncodeRune(r); return ok }
			return nil
		}
	}
	return fmt.Errorf("Brine does not support the encoding '%s'", e.name)
}

// plainName gives the spellings of one encoding the same name.
func plainName(name string) string {
	name = strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
	return strings.NewReplacer("windowscodepage", "cp", "ibmcodepage", "cp", "windows", "cp",
		"latin1", "iso88591", "latin2", "iso88592", "latin9", "iso885915").Replace(name)
}

func (e Encoding) given() bool { return e.codec != nil }

// flags keeps \w and its like to ASCII in a file without an encoding, which Salt searches as bytes.
func (e Encoding) flags(given pattern.Flags) pattern.Flags {
	if e.given() {
		return given
	}
	return given | pattern.ASCII
}

// DecodeLoosely is Decode for text that is only shown, where U+FFFD may stand for what cannot be read.
func (e Encoding) DecodeLoosely(data string) string {
	if e.given() {
		data, _ = e.codec.NewDecoder().String(data) // these decoders replace, and do not fail
	}
	return data
}

// Decode returns the text that data encodes.
func (e Encoding) Decode(data string) (string, error) {
	if !e.given() {
		return data, nil
	}
	text, err := e.codec.NewDecoder().String(data)
	if err != nil || !strings.ContainsRune(text, utf8.RuneError) {
		return text, err
	}
	// Decoders put U+FFFD for what they cannot read, and saving that would lose it.
	if again, err := e.Encode(text, "strict"); err != nil || again != data {
		return "", fmt.Errorf("'%s' codec can't decode the file", e.name)
	}
	return text, nil
}

// Encode returns text as bytes. onError is one of Python's error handlers, such as "strict".
func (e Encoding) Encode(text, onError string) (string, error) {
	if !e.given() {
		return text, nil
	}
	var held strings.Builder
	for position, r := range []rune(text) {
		switch {
		case e.holds == nil || e.holds(r):
			held.WriteRune(r)
		case onError == "ignore":
		case onError == "replace":
			held.WriteByte('?')
		case onError == "xmlcharrefreplace":
			fmt.Fprintf(&held, "&#%d;", r)
		case onError == "backslashreplace":
			held.WriteString(escaped(r))
		default:
			return "", fmt.Errorf("'%s' codec can't encode character '%s' in position %d", e.name, escaped(r), position)
		}
	}
	return e.codec.NewEncoder().String(held.String())
}

func escaped(r rune) string {
	switch {
	case r < 0x100:
		return fmt.Sprintf(`\x%02x`, r)
	case r < 0x10000:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}
