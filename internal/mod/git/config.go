package git

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type configArgs struct {
	Name     string           `salt:"name,required"`
	Multivar bind.Unsupported `salt:"multivar"`
	Value    any              `salt:"value" doc:"Required."`
	Repo     string           `salt:"repo"`
	User     string           `salt:"user"`
	Global   bool             `salt:"global" default:"False"`
	lacking
}

func configSet(ctx context.Context, _ fn.Call, a configArgs) (state.Plan, error) {
	if a.Value == nil { // not required by its tag, so that multivar is refused by name
		return state.Plan{}, errors.New("'value' is required")
	}
	wanted := value.Str(a.Value)
	scope, dir, kind := "--local", fromHome(ctx, a.User, a.Repo), ""
	if a.Global {
		scope, dir, kind = "--global", "/", "Global key "
	} else if a.Repo == "" {
		return state.Plan{}, errors.New("Non-global config options require the 'repo' argument to be set")
	}
	g, err := access{User: a.User}.open(ctx, "", dir)
	if err != nil {
		return state.Plan{}, err
	}
	var before any
	verb := "added as"
	if text := g.lookup(ctx, "config", scope, "--null", "--get-all", "--", a.Name); text == wanted+"\x00" {
		return state.Unchanged("%s'%s' is already set to '%s'", kind, a.Name, wanted), nil
	} else if text != "" {
		before, verb = value.ListFrom(strings.Split(strings.TrimSuffix(text, "\x00"), "\x00")), "set to"
	}
	changes := value.DictOf("old", before, "new", value.ListOf(wanted))
	forecast := fmt.Sprintf("%s'%s' would be %s '%s'", kind, a.Name, verb, wanted)
	return state.Plan{Comment: forecast, Changes: changes, Apply: func(ctx context.Context) (state.Done, error) {
		if _, err := g.run(ctx, "config", scope, "--replace-all", "--", a.Name, wanted); err != nil {
			return state.Done{}, fmt.Errorf("Failed to set %s'%s' to '%s': %w", strings.ToLower(kind), a.Name, wanted, err)
		}
		return state.Done{Comment: fmt.Sprintf("%s'%s' was %s '%s'", kind, a.Name, verb, wanted), Changes: value.DictOf(a.Name, changes)}, nil
	}}, nil
}
