package bind

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"brine/internal/value"
)

// Unmarshaler is a type that coerces a value by its own rules.
type Unmarshaler interface {
	UnmarshalValue(v any) error
}

// Into fills what dst points to from v. Unknown keys are ignored, and None
// leaves a field's default in place. Containers are shared, not copied.
func Into(v, dst any) error { return binder{}.set(reflect.ValueOf(dst).Elem(), v) }

// Strict is Into, but an unknown key is an error.
func Strict(v, dst any) error { return binder{strict: true}.set(reflect.ValueOf(dst).Elem(), v) }

type binder struct {
	strict bool
	// python gives a call's rules: None overrides a default, and anything has a truth.
	python bool
}

// nested is a generic container of this package, whose items bind by the same rules.
type nested interface {
	bind(b binder, v any) error
}

func (b binder) set(dst reflect.Value, v any) error {
	switch target := dst.Addr().Interface().(type) {
	case *any:
		*target = v
		return nil
	case nested:
		return target.bind(b, v)
	case Unmarshaler:
		if v != nil {
			return target.UnmarshalValue(v)
		}
	case **value.Dict:
		return assign(target, v, "a mapping")
	case **value.List:
		return assign(target, v, "a list")
	default:
		if dst.Kind() == reflect.Struct && dst.Type() != timeType {
			return b.setStruct(dst, v)
		}
	}
	if v == nil {
		dst.SetZero()
		return nil
	}
	switch dst.Kind() {
	case reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		return b.set(dst.Elem(), v)
	case reflect.Map:
		return b.setMap(dst, v)
	case reflect.Slice:
		if dst.Type().Elem().Kind() != reflect.Uint8 {
			return b.setSlice(dst, v)
		}
	}
	return b.setScalar(dst, v)
}

func assign[T any](dst *T, v any, want string) error {
	typed, ok := v.(T)
	if !ok && v != nil {
		return Mismatch(want, v)
	}
	*dst = typed
	return nil
}

// setSlice takes a lone item for a list of one, as most of Salt's arguments do.
func (b binder) setSlice(dst reflect.Value, v any) error {
	items := []any{v}
	if list, ok := v.(*value.List); ok {
		items = list.Items()
	}
	dst.Set(reflect.MakeSlice(dst.Type(), len(items), len(items)))
	for i, item := range items {
		if err := b.set(dst.Index(i), item); err != nil {
			return under(strconv.Itoa(i), err)
		}
	}
	return nil
}

func (b binder) setMap(dst reflect.Value, v any) error {
	dict, ok := v.(*value.Dict)
	if !ok {
		return Mismatch("a mapping", v)
	}
	dst.Set(reflect.MakeMapWithSize(dst.Type(), dict.Len()))
	for name, item := range dict.Named() {
		elem := reflect.New(dst.Type().Elem()).Elem()
		if err := b.set(elem, item); err != nil {
			return under(name, err)
		}
		dst.SetMapIndex(reflect.ValueOf(name).Convert(dst.Type().Key()), elem)
	}
	return nil
}

func (b binder) setStruct(dst reflect.Value, v any) error {
	dict, ok := v.(*value.Dict)
	if !ok && v != nil {
		return Mismatch("a mapping", v)
	}
	sig := SignatureOf(dst.Type())
	given := make([]bool, len(sig.Fields))
	unknown, err := b.setKeys(dst, sig, dict, given)
	if err != nil {
		return err
	}
	if b.strict && len(unknown) > 0 {
		return under(unknown[0], errors.New("unknown option"))
	}
	missing, err := b.setDefaults(dst, sig, given)
	if len(missing) > 0 {
		return under(missing[0], errors.New("is required"))
	}
	return err
}

// setKeys binds each entry to its field, and returns the keys that have no place.
func (b binder) setKeys(dst reflect.Value, sig *Signature, dict *value.Dict, given []bool) (unknown []string, err error) {
	var extra *value.Dict
	if sig.TakesKwargs() {
		extra = value.NewDict(0)
		dst.FieldByIndex(sig.kwargs).Set(reflect.ValueOf(extra))
	}
	for key, item := range dict.All() {
		name := value.Str(key)
		i, known := sig.byName[name]
		switch {
		case !known && extra != nil:
			extra.Set(key, item)
		case !known:
			unknown = append(unknown, name)
		case given[i]:
			return nil, fmt.Errorf("got multiple values for argument '%s'", sig.Fields[i].Name)
		case item != nil || b.python || sig.Fields[i].Default == nil:
			given[i] = true
			if err := b.setField(dst, &sig.Fields[i], item); err != nil {
				return nil, under(name, err)
			}
		}
	}
	return unknown, nil
}

// setField takes False for None in a call's optional text, as Python's "if argument:" does.
func (b binder) setField(dst reflect.Value, f *Field, v any) error {
	field := dst.FieldByIndex(f.index)
	if b.python && v == false && !f.Required {
		if t := field.Type(); t == reflect.TypeFor[string]() || t == reflect.TypeFor[[]string]() {
			v = nil
		}
	}
	return b.set(field, v)
}

// setDefaults fills the fields that were not given, and returns the required ones among them.
func (b binder) setDefaults(dst reflect.Value, sig *Signature, given []bool) (missing []string, err error) {
	for i := range sig.Fields {
		if given[i] {
			continue
		}
		f := &sig.Fields[i]
		field := dst.FieldByIndex(f.index)
		switch {
		case f.Required:
			missing = append(missing, f.Name)
		case f.Default != nil:
			err = b.set(field, f.Default)
		case field.Kind() == reflect.Struct:
			inner := SignatureOf(field.Type())
			_, err = b.setDefaults(field, inner, make([]bool, len(inner.Fields)))
		}
		if err != nil {
			return nil, under(f.Name, err)
		}
	}
	return missing, nil
}
