package bind

import (
	"math/big"
	"reflect"
	"time"

	"brine/internal/value"
)

// Marshaler is a type that gives its own value.
type Marshaler interface {
	MarshalValue() any
}

// From turns Go data into a value: a struct becomes a dict in field order, a
// map a dict in key order, a nil slice an empty list and a duration seconds.
// Values inside src are shared, not copied.
func From(src any) any {
	switch t := src.(type) {
	case nil, bool, int64, float64, string, value.Bytes, time.Time, value.Foreign:
		return src
	case *value.Dict, *value.List, *big.Int, []byte, int, uint64:
		return value.Of(src)
	case time.Duration:
		if t%time.Second == 0 {
			return int64(t / time.Second)
		}
		return t.Seconds()
	}
	v := reflect.ValueOf(src)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	if m, ok := src.(Marshaler); ok {
		return From(m.MarshalValue())
	}
	return fromKind(v)
}

// Dict is From for a struct or a pointer to one.
func Dict(src any) *value.Dict {
	dict, _ := From(src).(*value.Dict)
	return dict
}

func fromKind(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Pointer:
		return From(v.Elem().Interface())
	case reflect.Struct:
		return fromStruct(v)
	case reflect.Slice, reflect.Array:
		list := value.NewList(v.Len())
		for i := range v.Len() {
			list.Append(From(v.Index(i).Interface()))
		}
		return list
	case reflect.Map:
		dict := value.NewDict(v.Len())
		for key, item := range v.Seq2() {
			dict.Set(From(key.Interface()), From(item.Interface()))
		}
		return dict.Sorted()
	case reflect.String:
		return v.String()
	case reflect.Bool:
		return v.Bool()
	case reflect.Float32, reflect.Float64:
		return v.Float()
	}
	if v.CanUint() {
		return value.Of(v.Uint())
	}
	return v.Int()
}

func fromStruct(v reflect.Value) *value.Dict {
	sig := SignatureOf(v.Type())
	dict := value.NewDict(len(sig.Fields))
	for i := range sig.Fields {
		f := &sig.Fields[i]
		if field := v.FieldByIndex(f.index); !f.Unsupported && (!f.omitEmpty || !field.IsZero()) {
			dict.Set(f.Name, From(field.Interface()))
		}
	}
	if sig.TakesKwargs() {
		dict.Update(v.FieldByIndex(sig.kwargs).Interface().(*value.Dict))
	}
	return dict
}
