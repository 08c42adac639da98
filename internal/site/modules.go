package site

import (
	"context"
	"fmt"
	"slices"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// describe asks a module which functions it has.
func (s *Store) describe(ctx context.Context, p program) (functions bind.Map[string], err error) {
	if err := s.exchange(ctx, p, quickTimeout, struct{}{}, &functions, "--describe"); err != nil {
		return nil, err
	}
	if len(functions) == 0 {
		return nil, fmt.Errorf("%s --describe names no function", p)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for function := range functions.All() {
		if !isName(function) {
			return nil, fmt.Errorf("%s: %q is not a name for a function", p, function)
		}
		if s.isBuiltin(p.Name + "." + function) {
			return nil, fmt.Errorf("%s cannot replace the built-in %s.%s", p, p.Name, function)
		}
	}
	return functions, nil
}

func (s *Store) isBuiltin(name string) bool {
	_, known := s.Funcs.Lookup(name)
	return known && !slices.Contains(s.registered, name)
}

// registerFunctions adds before it removes, so that a function that stays is never missing.
func (s *Store) registerFunctions() {
	var names []string
	for _, p := range ofKind(s.loaded, Modules) {
		for function, doc := range p.Functions.All() {
			if name := p.Name + "." + function; s.Allows(name) && !s.isBuiltin(name) {
				s.Funcs.Add(fn.Def(name, doc, s.caller(p, function)))
				names = append(names, name)
			}
		}
	}
	s.Funcs.Remove(slices.DeleteFunc(s.registered, func(name string) bool { return slices.Contains(names, name) })...)
	s.registered = names
}

type callArgs struct {
	Args   []any       `salt:",args"`
	Kwargs *value.Dict `salt:",kwargs"`
}

type callRequest struct {
	Function string      `salt:"function"`
	Args     []any       `salt:"args"`
	Kwargs   *value.Dict `salt:"kwargs"`
	ID       string      `salt:"id"`
	JID      string      `salt:"jid"`
	Test     bool        `salt:"test"`
	Grains   *value.Dict `salt:"grains"`
	Pillar   *value.Dict `salt:"pillar"`
}

func (s *Store) caller(p program, function string) func(context.Context, fn.Call, callArgs) (any, error) {
	return func(ctx context.Context, call fn.Call, a callArgs) (returned any, err error) {
		request := callRequest{function, a.Args, a.Kwargs.Copy(), s.ID, call.JID, call.Test, call.Grains.Copy(), call.Pillar.Copy()}
		err = s.exchange(ctx, p, s.Timeout, request, &returned, function)
		return returned, err
	}
}
