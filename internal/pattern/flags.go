package pattern

import (
	"fmt"
	"strings"

	"brine/internal/value"
)

// Flags are the options of a regular expression, with Python's numbers.
type Flags int

// The flags of Python's re module.
const (
	IgnoreCase Flags = 2
	Locale     Flags = 4
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32
	Verbose    Flags = 64
	ASCII      Flags = 256
)

// ParseFlags reads flags as Salt's arguments give them: a number, a name such
// as "IGNORECASE" or "i", or a list of either.
func ParseFlags(v any) (Flags, error) {
	switch t := v.(type) {
	case nil:
		return 0, nil
	case int64:
		return Flags(t), nil
	case string:
		if flag := namedFlag(t); flag != 0 {
			return flag, nil
		}
	case *value.List:
		var all Flags
		for _, item := range t.Items() {
			flag, err := ParseFlags(item)
			if err != nil {
				return 0, err
			}
			all |= flag
		}
		return all, nil
	}
	return 0, fmt.Errorf("invalid re flag given: %s", value.Str(v))
}

// UnmarshalValue lets an argument be of type Flags.
func (f *Flags) UnmarshalValue(v any) (err error) {
	*f, err = ParseFlags(v)
	return err
}

func namedFlag(name string) Flags {
	switch strings.ToUpper(name) {
	case "I", "IGNORECASE":
		return IgnoreCase
	case "L", "LOCALE":
		return Locale
	case "M", "MULTILINE":
		return Multiline
	case "S", "DOTALL":
		return DotAll
	case "U", "UNICODE":
		return Unicode
	case "X", "VERBOSE":
		return Verbose
	case "A", "ASCII":
		return ASCII
	}
	return 0
}
