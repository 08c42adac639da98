package bind

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"brine/internal/value"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

func (b binder) setScalar(dst reflect.Value, v any) error {
	switch {
	case dst.Type() == timeType:
		return assign(dst.Addr().Interface().(*time.Time), v, "a time")
	case dst.Type() == durationType:
		d, err := Duration(v)
		dst.SetInt(int64(d))
		return err
	case dst.Kind() == reflect.Bool:
		truth, err := b.toBool(v)
		dst.SetBool(truth)
		return err
	case dst.Kind() == reflect.String || dst.Kind() == reflect.Slice:
		text, err := toText(v)
		dst.Set(reflect.ValueOf(text).Convert(dst.Type()))
		return err
	case dst.CanFloat():
		f, err := toFloat(v)
		dst.SetFloat(f)
		return err
	}
	n, err := toInt(v)
	switch {
	case err != nil:
		return err
	case dst.CanInt() && !dst.OverflowInt(n):
		dst.SetInt(n)
	case dst.CanUint() && n >= 0 && !dst.OverflowUint(uint64(n)):
		dst.SetUint(uint64(n))
	default:
		return fmt.Errorf("%d is out of range", n)
	}
	return nil
}

// toBool reads a quoted "False" as users mean it, where Python would see a true string.
func (b binder) toBool(v any) (bool, error) {
	switch t := v.(type) {
	case bool, int64:
		return value.Truth(t), nil
	case string:
		switch strings.ToLower(t) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off", "":
			return false, nil
		}
	}
	if b.python {
		return value.Truth(v), nil
	}
	return false, Mismatch("True or False", v)
}

func toText(v any) (string, error) {
	switch t := v.(type) {
	case value.Bytes:
		return string(t), nil
	case *value.List, *value.Dict:
		return "", Mismatch("text", v)
	}
	return value.Str(v), nil
}

func toInt(v any) (int64, error) {
	switch t := v.(type) {
	case int64:
		return t, nil
	case bool:
		if t {
			return 1, nil
		}
		return 0, nil
	case float64:
		if t == math.Trunc(t) && math.Abs(t) < math.MaxInt64 {
			return int64(t), nil
		}
	case *big.Int:
		return 0, fmt.Errorf("%s is out of range", t)
	case string:
		if n, err := strconv.ParseInt(strings.TrimSpace(t), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, Mismatch("a whole number", v)
}

func toFloat(v any) (float64, error) {
	switch t := v.(type) {
	case float64:
		return t, nil
	case string:
		if f, err := strconv.ParseFloat(strings.TrimSpace(t), 64); err == nil {
			return f, nil
		}
	default:
		if n, err := toInt(v); err == nil {
			return float64(n), nil
		}
	}
	return 0, Mismatch("a number", v)
}

// Duration reads a number of seconds, or text such as 500ms, 10m, 1h30m or 2d.
func Duration(v any) (time.Duration, error) {
	unit := time.Second
	if text, ok := v.(string); ok {
		if d, err := time.ParseDuration(text); err == nil {
			return d, nil
		}
		if days, ok := strings.CutSuffix(text, "d"); ok {
			v, unit = days, 24*time.Hour
		}
	}
	count, err := toFloat(v)
	if err != nil || math.IsNaN(count) {
		return 0, errors.New("want seconds or a duration such as 10m")
	}
	const longest = 200 * 365 * 24 * time.Hour // users write huge numbers for "never"
	return time.Duration(min(max(count*float64(unit), -float64(longest)), float64(longest))), nil
}
