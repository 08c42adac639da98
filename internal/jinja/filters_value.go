package jinja

import (
	"fmt"
	"math"

	"brine/internal/value"
)

func valueFilters() Library {
	l := Library{}
	l.Add("default(value, default_value='', boolean=False)", Transparent, func(c *Call) any {
		if isUndefined(c.Args[0]) || c.Bool(2) && !c.Bool(0) {
			return c.Args[1]
		}
		return c.Args[0]
	}, "d")
	l.Add("attr(obj, name)", Transparent, func(c *Call) any {
		if v, ok := c.Method(c.Args[0], c.Args[1]); ok {
			return v
		}
		return c.missing(c.Args[0], c.Text(1))
	})
	l.Add("abs(x)", 0, func(c *Call) any {
		if f, _ := AsFloat(c.Args[0]); math.Signbit(f) {
			return c.signed("-", c.Args[0])
		}
		return c.signed("+", c.Args[0])
	})
	l.Add("float(value, default=0.0)", 0, func(c *Call) any {
		if f, ok := c.float(0); ok {
			return f
		}
		return c.Args[1]
	})
	l.Add("int(value, default=0, base=10)", 0, integerFilter)
	l.Add("round(value, precision=0, method='common')", 0, roundFilter)
	l.Add("filesizeformat(value, binary=False)", 0, fileSize)
	return l
}

// float is Python's float() of an argument.
func (c *Call) float(i int) (float64, bool) {
	if text, ok := c.defined(c.Args[i]).(string); ok {
		if f, ok := ParseFloat(text); ok {
			return f, true
		}
	}
	return AsFloat(c.Args[i])
}

func integerFilter(c *Call) any {
	if text, ok := c.Args[0].(string); ok {
		if n, ok := ParseInt(text, c.Int(2)); ok {
			return n
		}
	}
	if isInteger(c.Args[0]) {
		return c.truncate(c.Args[0])
	}
	if f, ok := c.float(0); ok && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return c.truncate(f)
	}
	return c.Args[1]
}

func roundFilter(c *Call) any {
	if !isNumber(c.Args[0]) {
		c.Mismatch(0, "a number")
	}
	if c.Text(2) == "common" {
		return c.round(c.Args[0], c.Int(1))
	}
	direction := map[string]func(float64) float64{"ceil": math.Ceil, "floor": math.Floor}[c.Text(2)]
	if direction == nil {
		c.Fail("method must be common, ceil or floor")
	}
	f, _ := AsFloat(c.Args[0])
	scale := math.Pow10(c.Int(1))
	return direction(f*scale) / scale
}

func fileSize(c *Call) any {
	size, ok := c.float(0)
	if !ok {
		c.Mismatch(0, "a number")
	}
	base, prefixes, unit := 1000.0, "kMGTPEZY", "B"
	if c.Bool(1) {
		base, prefixes, unit = 1024, "KMGTPEZY", "iB"
	}
	if size == 1 {
		return "1 Byte"
	} else if size < base {
		return value.Str(c.truncate(size)) + " Bytes"
	}
	for size /= base; size >= base && len(prefixes) > 1; size /= base {
		prefixes = prefixes[1:]
	}
	return fmt.Sprintf("%.1f %c%s", size, prefixes[0], unit)
}
