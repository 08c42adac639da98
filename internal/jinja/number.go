package jinja

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"brine/internal/value"
)

func isNumber(v any) bool { return isInteger(v) || isFloat(v) }

func isInteger(v any) bool {
	switch v.(type) {
	case bool, int64, *big.Int:
		return true
	}
	return false
}

func isFloat(v any) bool {
	_, ok := v.(float64)
	return ok
}

func isNaN(v any) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}

func asInt(v any) (int64, bool) {
	switch t := v.(type) {
	case int64:
		return t, true
	case bool:
		if t {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// asBig converts any integer.
func asBig(v any) *big.Int {
	if n, ok := asInt(v); ok {
		return big.NewInt(n)
	}
	return v.(*big.Int)
}

// AsFloat converts any number.
func AsFloat(v any) (float64, bool) {
	switch t := v.(type) {
	case float64:
		return t, true
	case *big.Int:
		f, _ := new(big.Float).SetInt(t).Float64()
		return f, true
	}
	n, ok := asInt(v)
	return float64(n), ok
}

// truncate drops the fraction of a number.
func (s *State) truncate(v any) any {
	f, ok := v.(float64)
	if !ok {
		return value.Of(asBig(v))
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		s.Fail("cannot convert float %s to integer", value.Repr(f))
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.Of(n)
}

// wellSeparated reports whether every underscore in a number stands between two digits.
func wellSeparated(digits string) bool {
	return !strings.HasPrefix(digits, "_") && !strings.HasSuffix(digits, "_") && !strings.Contains(digits, "__")
}

// ParseInt is Python's int(text, base).
func ParseInt(text string, base int) (any, bool) {
	text = strings.ToLower(strings.TrimFunc(text, isSpace))
	digits := strings.TrimLeft(text, "+-")
	sign := text[:len(text)-len(digits)]
	for i, prefix := range [...]string{"0b", "0o", "0x"} {
		if own := [...]int{2, 8, 16}[i]; strings.HasPrefix(digits, prefix) && (base == 0 || base == own) {
			digits, base = strings.TrimPrefix(digits[2:], "_"), own
		}
	}
	if base == 0 {
		if base = 10; strings.HasPrefix(digits, "0") && strings.Trim(digits, "0_") != "" {
			return nil, false
		}
	}
	if base < 2 || base > 36 || len(digits) > maxDigits || !wellSeparated(digits) || strings.ContainsAny(digits, "+-") {
		return nil, false
	}
	digits = sign + strings.ReplaceAll(digits, "_", "")
	if n, err := strconv.ParseInt(digits, base, 64); !errors.Is(err, strconv.ErrRange) {
		return n, err == nil
	}
	return new(big.Int).SetString(digits, base)
}

// ParseFloat is Python's float(text).
func ParseFloat(text string) (float64, bool) {
	text = strings.TrimFunc(text, isSpace)
	f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return f, (err == nil || errors.Is(err, strconv.ErrRange)) && wellSeparated(text) && !strings.ContainsAny(text, "xX")
}

// smallArithmetic is the common case: it declines whatever might overflow or fail.
func smallArithmetic(operator string, x, y int64) (int64, bool) {
	const limit = 1 << 31
	if x <= -limit || x >= limit || y <= -limit || y >= limit {
		return 0, false
	}
	switch natural := x >= 0 && y > 0; {
	case operator == "+":
		return x + y, true
	case operator == "-":
		return x - y, true
	case operator == "*":
		return x * y, true
	case operator == "//" && natural:
		return x / y, true
	case operator == "%" && natural:
		return x % y, true
	}
	return 0, false
}

func (s *State) arithmetic(operator string, a, b any) any {
	if !value.Truth(b) && (operator == "/" || operator == "//" || operator == "%") {
		s.Fail("division by zero")
	}
	if isFloat(a) || isFloat(b) || operator == "**" && asBig(b).Sign() < 0 {
		x, _ := AsFloat(a)
		y, _ := AsFloat(b)
		return s.floatArithmetic(operator, x, y)
	}
	x, y, result := asBig(a), asBig(b), new(big.Int)
	bits := x.BitLen() + y.BitLen()
	if operator == "**" && x.BitLen() > 1 {
		if bits = maxIntBits + 1; y.IsInt64() {
			bits = times(x.BitLen()-1, int(y.Int64()))
		}
	}
	if bits > maxIntBits {
		s.exceed("an integer has more than %d bits", maxIntBits)
	}
	s.Spend(4 + bits/16)
	switch operator {
	case "+":
		result.Add(x, y)
	case "-":
		result.Sub(x, y)
	case "*":
		result.Mul(x, y)
	case "**":
		result.Exp(x, y, nil)
	case "/":
		quotient, _ := new(big.Rat).SetFrac(x, y).Float64()
		return quotient
	default:
		_, remainder := result.QuoRem(x, y, new(big.Int))
		if remainder.Sign() != 0 && remainder.Sign() != y.Sign() {
			result.Sub(result, big.NewInt(1))
			remainder.Add(remainder, y)
		}
		if operator == "%" {
			result = remainder
		}
	}
	return value.Of(result)
}

func (s *State) floatArithmetic(operator string, x, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		result := math.Pow(x, y)
		if math.IsInf(result, 0) && !math.IsInf(x, 0) || math.IsNaN(result) && !math.IsNaN(x+y) {
			s.Fail("%s ** %s is not a real number in range", value.Repr(x), value.Repr(y))
		}
		return result
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && remainder < 0 != (y < 0) {
		remainder += y
	}
	if operator == "%" {
		return math.Copysign(remainder, y)
	}
	return math.Round((x - remainder) / y)
}

// round is Python's round(number, digits): halves go to the even neighbour.
func (s *State) round(number any, digits int) any {
	f, floating := number.(float64)
	if floating && digits >= 0 {
		f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'f', min(digits, 400), 64), 64)
		return f
	}
	if digits >= 0 {
		return s.truncate(number)
	}
	unit := s.Operate("**", int64(10), int64(-digits))
	below := s.Operate("//", number, unit)
	twice := s.Operate("*", s.Operate("%", number, unit), int64(2))
	if order := s.Compare(twice, unit); order > 0 || order == 0 && s.Truth(s.Operate("%", below, int64(2))) {
		below = s.Operate("+", below, int64(1))
	}
	return s.Operate("*", below, unit)
}
