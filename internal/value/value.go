// Package value is the model of dynamic data that Salt gets from Python.
//
// A value is an any that holds nil, bool, int64, *big.Int (only when int64
// overflows), float64, string, Bytes, time.Time, *List or *Dict. Python's
// truth, equality, ordering, repr and Salt's merge exist once, here.
package value

import (
	"math/big"
	"time"
)

// Bytes is binary data, which Python keeps apart from text.
type Bytes string

// Foreign is a type that a higher package keeps inside containers for a while,
// such as a template's macro.
type Foreign interface {
	Repr() string
}

// Of turns a plain Go scalar or slice into a value. Anything else is returned
// as it is; structs go through bind.From.
func Of(v any) any {
	switch t := v.(type) {
	case int:
		return int64(t)
	case int32:
		return int64(t)
	case uint16:
		return int64(t)
	case uint32:
		return int64(t)
	case uint64:
		return Of(new(big.Int).SetUint64(t))
	case *big.Int:
		if t.IsInt64() {
			return t.Int64()
		}
	case float32:
		return float64(t)
	case []byte:
		return Bytes(t)
	case []string:
		return ListFrom(t)
	case []any:
		return ListFrom(t)
	case *List:
		if t == nil {
			return nil
		}
	case *Dict:
		if t == nil {
			return nil
		}
	}
	return v
}

// Truth is Python's bool().
func Truth(v any) bool {
	switch t := v.(type) {
	case nil:
		return false
	case bool:
		return t
	case int64:
		return t != 0
	case float64:
		return t != 0
	case string:
		return t != ""
	case Bytes:
		return t != ""
	case *List:
		return t.Len() > 0
	case *Dict:
		return t.Len() > 0
	}
	return true
}

// TypeName is the name of the value's Python type, for error messages.
func TypeName(v any) string {
	switch t := v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case time.Time:
		return "datetime"
	case *List:
		if t.IsTuple() {
			return "tuple"
		}
		return "list"
	case *Dict:
		return "dict"
	}
	return "object"
}
