// Package state is the state engine. Loader renders SLS files to high data,
// Compile turns that into a graph of chunks, and Engine runs the graph.
package state

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"brine/internal/value"
)

// Problems are the messages of a tree that does not render or compile. Salt
// returns them as a list in place of a run's results.
type Problems []string

func (p Problems) Error() string { return strings.Join(p, "\n") }

func (p *Problems) addf(format string, args ...any) { *p = append(*p, fmt.Sprintf(format, args...)) }

func (p Problems) orNil() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

// The keys that the engine adds to high data.
const (
	slsKey      = "__sls__"
	envKey      = "__env__"
	includedKey = "__sls_included_from__"
	extendKey   = "__extend__"
	excludeKey  = "__exclude__"
)

func isPrivate(key string) bool { return strings.HasPrefix(key, "__") }

// bodies yields each ID of high data with the mapping under it.
func bodies(high *value.Dict) iter.Seq2[string, *value.Dict] {
	return func(yield func(string, *value.Dict) bool) {
		for id, v := range high.Named() {
			if body, ok := v.(*value.Dict); ok && !isPrivate(id) && !yield(id, body) {
				return
			}
		}
	}
}

// declarations yields each state type under an ID with its list of function and arguments.
func declarations(body *value.Dict) iter.Seq2[string, *value.List] {
	return func(yield func(string, *value.List) bool) {
		for kind, v := range body.Named() {
			if list, ok := v.(*value.List); ok && !isPrivate(kind) && !yield(kind, list) {
				return
			}
		}
	}
}

// argument reads an item of the form {key: value}.
func argument(item any) (key string, val any, ok bool) {
	dict, _ := item.(*value.Dict)
	for key, val := range dict.Named() {
		return key, val, true
	}
	return "", nil, false
}

func indexOfArgument(decl *value.List, key string) int {
	return slices.IndexFunc(decl.Items(), func(item any) bool {
		name, _, ok := argument(item)
		return ok && name == key
	})
}

// Normalize turns the short forms of a rendered file ("id: test.nop" and
// "test.nop: [...]") into high data, in place. The error is Problems.
func Normalize(high *value.Dict, sls, env string) error { return normalize(high, sls, env).orNil() }

func normalize(high *value.Dict, sls, env string) (problems Problems) {
	for id, v := range high.All() {
		if id == extendKey || id == excludeKey {
			continue
		}
		switch body := v.(type) {
		case *value.Dict:
			for _, kind := range splitFunctions(body) {
				problems.addf("ID '%s' in SLS '%s' contains multiple state declarations of the same type '%s'", value.Str(id), sls, kind)
			}
			stamp(body, sls, env)
			continue
		case string:
			if kind, fun, ok := strings.Cut(body, "."); ok {
				high.Set(id, value.DictOf(slsKey, sls, envKey, env, kind, value.ListOf(fun)))
				continue
			}
		}
		problems.addf("ID %s in SLS %s is not a dictionary", value.Str(id), sls)
	}
	return problems
}

// splitFunctions moves the function of each "type.function" key into its list, and returns the types that repeat.
func splitFunctions(body *value.Dict) (repeated []string) {
	for _, key := range body.Keys().Strings() {
		kind, fun, dotted := strings.Cut(key, ".")
		decl := body.List(key)
		if !dotted || decl == nil || strings.HasPrefix(key, "_") {
			continue
		}
		if body.Has(kind) {
			repeated = append(repeated, kind)
			continue
		}
		body.Delete(key)
		decl.Append(fun)
		body.Set(kind, decl)
	}
	return repeated
}

func stamp(body *value.Dict, sls, env string) {
	if !body.Has(slsKey) {
		body.Set(slsKey, sls)
	}
	if !body.Has(envKey) {
		body.Set(envKey, env)
	}
}

// FirstOrder is the number that Number gives the first state of a run.
const FirstOrder = 10000

// Number gives each state without an order the next one, and returns the one after the last.
func Number(high *value.Dict, next int64) int64 {
	for _, body := range bodies(high) {
		for _, decl := range declarations(body) {
			if indexOfArgument(decl, "order") < 0 {
				decl.Append(value.DictOf("order", next))
				next++
			}
		}
	}
	return next
}
