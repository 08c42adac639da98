package bind

import (
	"fmt"
	"reflect"
	"strings"

	"brine/internal/value"
)

// Args fills the struct that dst points to from a call's arguments, by
// Python's rules. Any failure is an *ArgError.
func Args(dst any, args []any, kwargs *value.Dict) error {
	if err := bindArgs(reflect.ValueOf(dst).Elem(), args, kwargs); err != nil {
		return &ArgError{Err: err}
	}
	return nil
}

func bindArgs(dst reflect.Value, args []any, kwargs *value.Dict) error {
	b, sig := binder{python: true}, SignatureOf(dst.Type())
	given := make([]bool, len(sig.Fields))
	taken := 0
	for ; taken < min(len(args), len(sig.Fields)) && !sig.Fields[taken].KeywordOnly; taken++ {
		f := &sig.Fields[taken]
		if err := b.setField(dst, f, args[taken]); err != nil {
			return under(f.Name, err)
		}
		given[taken] = true
	}
	if sig.TakesArgs() {
		if err := b.setSlice(dst.FieldByIndex(sig.args), value.ListFrom(args[taken:])); err != nil {
			return err
		}
	} else if taken < len(args) {
		return fmt.Errorf("takes %d positional arguments but %d were given", taken, len(args))
	}
	unknown, err := b.setKeys(dst, sig, kwargs, given)
	if err != nil {
		return err
	}
	if len(unknown) > 0 {
		return fmt.Errorf("got an unexpected keyword argument '%s'", unknown[0])
	}
	missing, err := b.setDefaults(dst, sig, given)
	switch len(missing) {
	case 0:
		return err
	case 1:
		return fmt.Errorf("missing 1 required positional argument: '%s'", missing[0])
	}
	return fmt.Errorf("missing %d required positional arguments: '%s'", len(missing), strings.Join(missing, "' and '"))
}
