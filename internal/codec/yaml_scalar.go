package codec

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"brine/internal/pattern"
	"brine/internal/value"
)

// The standard tags, as yaml.v3 abbreviates them.
const (
	tagStr       = "!!str"
	tagNull      = "!!null"
	tagBool      = "!!bool"
	tagInt       = "!!int"
	tagFloat     = "!!float"
	tagBinary    = "!!binary"
	tagTimestamp = "!!timestamp"
	tagMerge     = "!!merge"
	tagValue     = "!!value"
)

// maxDigits is where Python, too, refuses to convert a number, which takes quadratic time.
const maxDigits = 4300

// The number and date forms of YAML 1.1, as PyYAML reads them.
var (
	intForm = pattern.Lazy(`^[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)$`)

	floatForm = pattern.Lazy(`^(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?` +
		`|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)

	timestampForm = pattern.Lazy(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
)

// plainTag is the type that unquoted text stands for. Dates count as text, as in Salt.
func plainTag(text string) string {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return tagNull
	case "yes", "Yes", "YES", "no", "No", "NO", "true", "True", "TRUE", "false", "False", "FALSE",
		"on", "On", "ON", "off", "Off", "OFF":
		return tagBool
	case "<<":
		return tagMerge
	case "=":
		return tagValue
	}
	if first := text[0]; !isDigit(first) && first != '-' && first != '+' && first != '.' {
		return tagStr
	}
	switch dots := strings.Count(text, "."); {
	case text[0] != '0' && allDigits(text), dots == 0 && intForm().MatchString(text):
		return tagInt
	case dots == 1 && floatForm().MatchString(text):
		return tagFloat
	}
	return tagStr
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func cutSign(text string) (rest string, negative bool) {
	if rest, negative = strings.CutPrefix(text, "-"); negative {
		return rest, true
	}
	return strings.TrimPrefix(text, "+"), false
}

func parseBool(text string) (v any, ok bool) {
	switch strings.ToLower(text) {
	case "yes", "true", "on":
		return true, true
	case "no", "false", "off":
		return false, true
	}
	return nil, false
}

func parseInt(text string) (v any, ok bool) {
	// Salt drops leading zeros, so that the mode 0644 reads as 644.
	if strings.HasPrefix(text, "0") && !strings.HasPrefix(text, "0b") && !strings.HasPrefix(text, "0x") {
		if text = strings.TrimLeft(text, "0"); text == "" {
			return int64(0), true
		}
	} else if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return n, true
	}
	if len(text) > maxDigits {
		return nil, false
	}
	digits, negative := cutSign(strings.ReplaceAll(text, "_", ""))
	base := 0
	if strings.Contains(digits, ":") {
		base = 10
	}
	sum := new(big.Int)
	for part := range strings.SplitSeq(digits, ":") {
		n, ok := new(big.Int).SetString(part, base)
		if !ok {
			return nil, false
		}
		sum.Add(sum.Mul(sum, big.NewInt(60)), n)
	}
	if negative {
		sum.Neg(sum)
	}
	return value.Of(sum), true
}

func parseFloat(text string) (v any, ok bool) {
	digits, negative := cutSign(strings.ToLower(strings.ReplaceAll(text, "_", "")))
	if digits == ".inf" || digits == ".nan" {
		digits = digits[1:]
	}
	var sum float64
	for part := range strings.SplitSeq(digits, ":") {
		f, err := strconv.ParseFloat(part, 64)
		if err != nil && !math.IsInf(f, 0) {
			return nil, false
		}
		sum = sum*60 + f
	}
	if negative {
		sum = -sum
	}
	return sum, true
}
