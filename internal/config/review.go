package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"brine/internal/bind"
	"brine/internal/value"
)

// review explains the options that have no field, and refuses those whose absence would widen access.
func (t *tree) review(typed any) {
	own := bind.SignatureOf(reflect.TypeOf(typed).Elem())
	for key, item := range t.merged.Named() {
		switch {
		case own.Has(key) || listed(structural, key) || listed(pythonTuning, key):
		case isOption(key):
			// One file may serve both roles, and each reads its own options.
		case slices.Contains(strings.Fields(asBrineDoes), key+"="+value.Str(item)):
		case listed(restricting, key):
			if value.Truth(item) {
				t.remark(Fatal, key, "%s restricts access and Brine does not support it", key)
			}
		case listed(unsupported, key):
			if value.Truth(item) {
				t.remark(Unsupported, key, "Brine does not support %s, so it has no effect", key)
			}
		default:
			t.remark(Ignored, key, "unknown option %s%s", key, suggestion(own, key))
		}
	}
}

func isOption(key string) bool {
	return bind.SignatureOf(reflect.TypeFor[Master]()).Has(key) || bind.SignatureOf(reflect.TypeFor[Minion]()).Has(key)
}

// listed reports whether key is one of the words; a word that ends in * is a prefix.
func listed(words, key string) bool {
	return slices.ContainsFunc(strings.Fields(words), func(word string) bool {
		prefix, open := strings.CutSuffix(word, "*")
		return word == key || open && strings.HasPrefix(key, prefix)
	})
}

func suggestion(own *bind.Signature, key string) string {
	names := strings.Fields(structural + pythonTuning)
	for _, field := range own.Fields {
		names = append(names, field.Name)
	}
	nearest := slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
	if levenshtein.ComputeDistance(key, nearest) > max(2, len(key)/3) {
		return " (only config.get sees it)"
	}
	return "; did you mean " + nearest + "?"
}
