package state

import (
	"context"
	"fmt"
	"strings"

	"brine/internal/fn"
	"brine/internal/value"
)

const slotPrefix = "__slot__:"

// slot is "__slot__:salt:function(arguments).path ~ suffix": a value worked out just before its state runs.
type slot struct {
	function     string
	args         []any
	kwargs       *value.Dict
	path, suffix string
}

// fillSlots replaces the slots among a state's arguments, without changing the containers that held them.
func (r *run) fillSlots(ctx context.Context, call fn.Call, c *Chunk, kwargs *value.Dict) (err error) {
	fill := func(text string) any {
		if err != nil {
			return text
		}
		var filled any
		filled, err = r.evaluate(ctx, call, c, text)
		return filled
	}
	for key, val := range kwargs.Named() {
		if !isPrivate(key) && holdsSlot(val) {
			kwargs.Set(key, replaceSlots(val, fill))
		}
	}
	return err
}

// holdsSlot looks where Salt does: at a value, a mapping's values, and the same within a list.
func holdsSlot(v any) bool {
	for _, item := range listed(v) {
		dict, _ := item.(*value.Dict)
		for _, inner := range dict.All() {
			if isSlot(inner) {
				return true
			}
		}
		if isSlot(item) {
			return true
		}
	}
	return false
}

func isSlot(v any) bool {
	text, _ := v.(string)
	return strings.HasPrefix(text, slotPrefix)
}

func replaceSlots(v any, fill func(string) any) any {
	switch v := v.(type) {
	case *value.List:
		filled := value.NewList(v.Len())
		for _, item := range v.Items() {
			filled.Append(replaceSlots(item, fill))
		}
		return filled
	case *value.Dict:
		filled := v.Copy()
		for key, item := range v.All() {
			if isSlot(item) {
				filled.Set(key, fill(item.(string)))
			}
		}
		return filled
	}
	if isSlot(v) {
		return fill(v.(string))
	}
	return v
}

func (r *run) evaluate(ctx context.Context, call fn.Call, c *Chunk, text string) (any, error) {
	s, ok := parseSlot(text)
	if _, known := r.Funcs.Lookup(s.function); !ok || !known {
		r.Log.Warn("A malformed slot stays text; the form is __slot__:salt:module.function(arguments)", "fun", s.function)
		return text, nil
	}
	returned, err := r.callFor(ctx, call, c, s.function, s.args, s.kwargs)
	if err != nil {
		return nil, fmt.Errorf("slot %s: %w", s.function, err)
	}
	v := returned.Value
	if s.path != "" {
		v, _ = value.Traverse(v, s.path, ".")
	}
	if text, ok := v.(string); ok {
		return text + s.suffix, nil
	}
	return v, nil
}

func parseSlot(text string) (s slot, ok bool) {
	text, isSalt := strings.CutPrefix(text, slotPrefix+"salt:")
	function, text, opens := strings.Cut(text, "(")
	s = slot{function: strings.TrimSpace(function), kwargs: value.NewDict(0)}
	rest, closes := s.readArguments(text)
	path, suffix, _ := strings.Cut(rest, "~")
	s.path, s.suffix = strings.TrimPrefix(strings.TrimSpace(path), "."), strings.TrimSpace(suffix)
	if n := len(s.suffix); n >= 2 && s.suffix[0] == s.suffix[n-1] && strings.Contains(`"'`, s.suffix[:1]) {
		s.suffix = s.suffix[1 : n-1]
	}
	return s, isSalt && opens && closes
}

// readArguments reads up to the closing bracket, and returns what follows it. As in
// Salt, every argument is text, and blanks count only inside quotes.
func (s *slot) readArguments(text string) (rest string, closes bool) {
	var word []byte
	var quote byte
	key, depth := "", 0
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\' && i+1 < len(text) && (quote == 0 || text[i+1] == quote || text[i+1] == b):
			i++
			word = append(word, text[i])
		case quote != 0 && b == quote:
			quote = 0
		case quote != 0:
			word = append(word, b)
		case b == '"' || b == '\'':
			quote = b
		case b == ' ' || b == '\t' || b == '\n':
		case b == '=' && depth == 0:
			key, word = string(word), nil
		case (b == ',' || b == ')') && depth == 0:
			if key != "" {
				s.kwargs.Set(key, string(word))
			} else if len(word) > 0 {
				s.args = append(s.args, string(word))
			}
			if key, word = "", nil; b == ')' {
				return text[i+1:], true
			}
		default:
			depth += strings.Count("([{", text[i:i+1]) - strings.Count(")]}", text[i:i+1])
			word = append(word, b)
		}
	}
	return "", false
}
