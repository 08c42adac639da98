package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the state functions.
func (m *Module) States() []state.Func {
	watch := state.Def("test.mod_watch", "Report the watched states that changed.", watched)
	funcs := []state.Func{
		state.Def("test.nop", "Do nothing.", nop),
		state.Def("test.succeed_without_changes", "Succeed and report no changes.", succeed),
		state.Def("test.fail_without_changes", "Fail and report no changes.", fail),
		state.Def("test.succeed_with_changes", "Succeed and report made-up changes.", pretend(false, "Success!", "successful")),
		state.Def("test.fail_with_changes", "Fail and report made-up changes.", pretend(true, "Failure!", "failed")),
		state.Def("test.configurable_test_state", "Give the result, changes and comment asked for.", configurable).Strict(),
		state.Def("test.show_notification", "Show a text in the run's output.", notification),
		state.Def("test.check_pillar", "Fail unless pillar keys exist and have the given types.", checkPillar).Strict(),
	}
	for i := range funcs {
		funcs[i] = funcs[i].OnWatch(watch)
	}
	return funcs
}

type commentArgs struct {
	Name    string                `salt:"name,required"`
	Comment bind.Optional[string] `salt:"comment"`
	Rest    *value.Dict           `salt:",kwargs"`
}

func (a commentArgs) or(fallback string) string {
	if a.Comment.Given {
		return a.Comment.Value
	}
	return fallback
}

func madeUpChanges() *value.Dict {
	return value.DictOf("testing", value.DictOf("old", "Unchanged", "new", "Something pretended to change"))
}

func nop(context.Context, fn.Call, commentArgs) (state.Plan, error) {
	return state.Plan{Comment: "Success!"}, nil
}

func succeed(_ context.Context, _ fn.Call, a commentArgs) (state.Plan, error) {
	return state.Plan{Comment: a.or("Success!")}, nil
}

func fail(_ context.Context, call fn.Call, a commentArgs) (state.Plan, error) {
	if call.Test {
		return state.Plan{Failed: true, Comment: "If we weren't testing, this would be a failure!"}, nil
	}
	return state.Plan{Failed: true, Comment: a.or("Failure!")}, nil
}

func pretend(failed bool, comment, forecast string) func(context.Context, fn.Call, commentArgs) (state.Plan, error) {
	return func(_ context.Context, _ fn.Call, a commentArgs) (state.Plan, error) {
		return state.Plan{
			Comment: "If we weren't testing, this would be " + forecast + " with changes",
			Changes: madeUpChanges(),
			Apply: func(context.Context) (state.Done, error) {
				return state.Done{Failed: failed, Comment: a.or(comment), Changes: madeUpChanges()}, nil
			},
		}, nil
	}
}

// coin is True, False or 'Random'.
type coin bool

func (c *coin) UnmarshalValue(v any) error {
	if strings.EqualFold(value.Str(v), "random") {
		v = rand.IntN(2) == 0
	}
	side, ok := v.(bool)
	if !ok {
		return errors.New("must be either True, False, or 'Random'")
	}
	*c = coin(side)
	return nil
}

type configurableArgs struct {
	Name        string   `salt:"name,required"`
	Changes     coin     `salt:"changes" default:"True" doc:"True, False or Random."`
	Result      coin     `salt:"result" default:"True" doc:"True, False or Random."`
	Comment     string   `salt:"comment" default:""`
	Warnings    []string `salt:"warnings"`
	FailsInTest bool     `salt:"allow_test_mode_failure" default:"False"`
}

func configurable(_ context.Context, call fn.Call, a configurableArgs) (state.Plan, error) {
	plan := state.Plan{Comment: a.Comment, Failed: !bool(a.Result), Warnings: a.Warnings}
	if a.Changes {
		plan.Changes = madeUpChanges()
	}
	if call.Test {
		plan.Failed = plan.Failed && a.FailsInTest
		plan.Undecided = bool(a.Changes)
		if plan.Comment == "" {
			plan.Comment = "This is a test"
		}
	}
	return plan, nil
}

func notification(_ context.Context, _ fn.Call, a struct {
	Name string      `salt:"name,required"`
	Text any         `salt:"text"`
	Rest *value.Dict `salt:",kwargs"`
}) (state.Plan, error) {
	if !value.Truth(a.Text) {
		return state.Plan{}, errors.New("Missing required argument text.") //nolint:staticcheck // Salt's words
	}
	if lines, ok := a.Text.(*value.List); ok {
		return state.Plan{Comment: strings.Join(lines.Strings(), "\n")}, nil
	}
	return state.Plan{Comment: value.Str(a.Text)}, nil
}

func watched(_ context.Context, _ fn.Call, a struct {
	Result  bool     `salt:"result" default:"True"`
	Comment string   `salt:"comment" default:"Watch statement fired."`
	Changes any      `salt:"changes"`
	Changed []string `salt:"__changed__"`
}) (state.Plan, error) {
	changes, _ := a.Changes.(*value.Dict)
	if a.Changes == nil || a.Changes == true {
		changes = value.DictOf("Requisites with changes", value.ListFrom(a.Changed))
	}
	return state.Plan{Failed: !a.Result, Comment: a.Comment, Changes: changes}, nil
}

type pillarArgs struct {
	Name       string   `salt:"name,required"`
	Present    []string `salt:"present"`
	Boolean    []string `salt:"boolean"`
	Integer    []string `salt:"integer"`
	String     []string `salt:"string"`
	Listing    []string `salt:"listing"`
	Dictionary []string `salt:"dictionary"`
	Verbose    bool     `salt:"verbose" default:"False" doc:"List the keys that pass too."`
}

func checkPillar(_ context.Context, call fn.Call, a pillarArgs) (state.Plan, error) {
	var failed, passed strings.Builder
	for _, check := range []struct {
		kind, label string
		keys        []string
	}{
		{"", "None", a.Present},
		{"bool", "<class 'bool'>", a.Boolean},
		{"int", "<class 'int'>", a.Integer},
		{"str", "(<class 'str'>,)", a.String},
		{"list", "<class 'list'>", a.Listing},
		{"dict", "<class 'dict'>", a.Dictionary},
	} {
		for _, key := range check.keys {
			found, _ := value.Traverse(call.Pillar, key, "")
			switch kind := value.TypeName(found); {
			case found == nil:
				fmt.Fprintf(&failed, "Pillar key \"%s\" is missing.\n", key)
			case check.kind != "" && kind != check.kind && (kind != "bool" || check.kind != "int"):
				fmt.Fprintf(&failed, "Pillar key \"%s\" is not %s.\n", key, check.label)
			default:
				fmt.Fprintf(&passed, "- %s (%s)\n", key, check.label)
			}
		}
	}
	if failed.Len()+passed.Len() == 0 {
		return state.Plan{}, errors.New("no pillar keys to check")
	}
	plan := state.Plan{Failed: failed.Len() > 0, Comment: failed.String()}
	if a.Verbose && passed.Len() > 0 {
		plan.Comment += "Those keys passed the check:\n" + passed.String()
	}
	return plan, nil
}
