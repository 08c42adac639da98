package cmd

import (
	"fmt"
	"strings"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

// stateful says that a command reports its own changes.
type stateful struct {
	on       bool
	testName string
}

func (s *stateful) UnmarshalValue(v any) error {
	s.on = v == true
	if list, ok := v.(*value.List); ok && list.Len() > 0 {
		first, _ := list.At(0).(*value.Dict)
		s.on, s.testName = true, first.Text("test_name")
	}
	return nil
}

// name is the command to run in this call.
func (s stateful) name(call fn.Call, name string) string {
	if call.Test && s.testName != "" {
		return s.testName
	}
	return name
}

// reinterpret takes a state's comment and changes from the command's output:
// a JSON object, or name=value pairs on the last line.
func reinterpret(ran state.Done) (state.Done, error) {
	stdout := ran.Changes.Text("stdout")
	if stdout == "" {
		return state.Done{Comment: ran.Changes.Text("stderr"), Failed: ran.Failed}, nil
	}
	var before string
	parsed, err := codec.LoadJSON(stdout)
	said, isObject := parsed.(*value.Dict)
	if err == nil && !isObject {
		return state.Done{Comment: "script JSON output must be a JSON object (e.g., {})!", Failed: true}, nil
	} else if err != nil {
		lastLine := strings.LastIndexByte(stdout, '\n')
		before = stdout[:max(lastLine, 0)]
		if said = pairs(stdout[lastLine+1:]); said == nil {
			const comment = "Failed parsing script output! Stdout must be JSON or a line of name=value pairs."
			return state.Done{Comment: comment, Changes: ran.Changes, Failed: true}, nil
		}
	}
	done := state.Done{Failed: ran.Failed}
	if comment, ok := said.Delete("comment"); ok {
		done.Comment = value.Str(comment)
	}
	changed, given := said.Lookup("changed")
	switch word := strings.ToLower(value.Str(changed)); {
	case !given || word == "false" || word == "no" || word == "0":
		return done, nil
	case word != "true" && word != "yes" && word != "1":
		return state.Done{Changes: ran.Changes}, fmt.Errorf("Failed parsing boolean value: %s", value.Str(changed))
	}
	for key, part := range ran.Changes.All() {
		if !said.Has(key) {
			said.Set(key, part)
		}
	}
	said.Set("stdout", before)
	done.Changes = said
	return done, nil
}

// pairs reads a line of name=value words, or returns nil.
func pairs(text string) *value.Dict {
	words, err := run.Split(text)
	if err != nil {
		return nil
	}
	said := value.NewDict(len(words))
	for _, word := range words {
		name, setting, ok := strings.Cut(word, "=")
		if !ok {
			return nil
		}
		said.Set(name, setting)
	}
	return said
}
