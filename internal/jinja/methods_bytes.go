package jinja

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"brine/internal/value"
)

// bytesMethods are those of text, run on a private-use character for each byte past ASCII.
func bytesMethods(text Library) Library {
	l := Library{}
	for name := range strings.FieldsSeq(`capitalize center count endswith find index isalnum isalpha isdigit islower isspace isupper join
		ljust lower lstrip partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split splitlines
		startswith strip swapcase title upper zfill`) {
		method := *text[name]
		method.run = func(c *Call) any {
			for i, arg := range c.Args {
				c.Args[i] = mapStrings(arg, widen)
			}
			c.input = nil
			return mapStrings(value.Of(text[name].run(c)), narrow)
		}
		l[name] = &method
	}
	l.Add("hex(self)", isMethod, func(c *Call) any { return hex.EncodeToString([]byte(c.Binary(0))) })
	l.Add("decode(self, encoding='utf-8', errors='strict')", isMethod, decode)
	return l
}

const privateUse = 0xE000

func mapStrings(v any, change func(any) any) any {
	if list, ok := v.(*value.List); ok {
		return sequenceLike(list, mapped(list.Items(), change))
	}
	return change(v)
}

func widen(v any) any {
	data, ok := v.(value.Bytes)
	if !ok {
		return v
	}
	runes := make([]rune, len(data))
	for i := range runes {
		if runes[i] = rune(data[i]); runes[i] >= utf8.RuneSelf {
			runes[i] += privateUse
		}
	}
	return string(runes)
}

func narrow(v any) any {
	text, ok := v.(string)
	if !ok {
		return v
	}
	data := make([]byte, 0, len(text))
	for _, r := range text {
		data = append(data, byte(r))
	}
	return value.Bytes(data)
}

// highestRune reads the argument "encoding": each supported one holds the characters up to some limit.
func (c *Call) highestRune() rune {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(c.String(1))) {
	case "utf8":
		return utf8.MaxRune
	case "latin1", "iso88591":
		return 0xFF
	case "ascii", "usascii":
		return 0x7F
	}
	panic(c.errorf("the encoding '%s' is not supported; UTF-8, Latin-1 and ASCII are", c.String(1)))
}

// substitute reads the argument "errors", and returns what stands for a character that does not convert.
func (c *Call) substitute(replacement string) string {
	switch c.String(2) {
	case "ignore":
		return ""
	case "replace":
		return replacement
	}
	panic(c.errorf("'%s' codec can't %s the text", c.String(1), c.fn.name))
}

func encode(c *Call) any {
	highest := c.highestRune()
	if highest == utf8.MaxRune {
		return value.Bytes(c.String(0))
	}
	var data []byte
	for _, r := range c.String(0) {
		if r > highest {
			data = append(data, c.substitute("?")...)
		} else {
			data = append(data, byte(r))
		}
	}
	return value.Bytes(data)
}

func decode(c *Call) any {
	var text strings.Builder
	for data, highest := c.Binary(0), c.highestRune(); data != ""; {
		r, size := rune(data[0]), 1
		if highest == utf8.MaxRune {
			r, size = utf8.DecodeRuneInString(data)
		}
		if data = data[size:]; r > highest || r == utf8.RuneError && size == 1 {
			text.WriteString(c.substitute(string(utf8.RuneError)))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}
