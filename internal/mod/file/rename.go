package file

import (
	"context"
	"fmt"
	"os"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

type renameArgs struct {
	Name     string `salt:"name,required" doc:"The new absolute path."`
	Source   string `salt:"source,required" doc:"What to move."`
	Force    bool   `salt:"force" doc:"Replace what exists."`
	Makedirs bool   `salt:"makedirs" doc:"Create missing parent directories."`
}

func expandVars(path string) string {
	return os.Expand(path, func(name string) string {
		if text, ok := os.LookupEnv(name); ok {
			return text
		}
		if strings.Contains(path, "${"+name+"}") {
			return "${" + name + "}"
		}
		return "$" + name
	})
}

func renameState(ctx context.Context, _ fn.Call, a renameArgs) (plan state.Plan, err error) {
	if a.Name, err = stateName(ctx, "file.rename", expandVars(a.Name)); err != nil {
		return plan, err
	}
	if a.Source = expand(ctx, expandVars(a.Source)); !lexists(a.Source) {
		return state.Unchanged(`Source file "%s" has already been moved out of place`, a.Source), nil
	}
	if lexists(a.Name) && !a.Force {
		return state.Unchanged(`The target file "%s" exists and will not be overwritten`, a.Name), nil
	}
	plan.Comment = fmt.Sprintf(`File "%s" is set to be moved to "%s"`, a.Source, a.Name)
	plan.Apply = func(context.Context) (state.Done, error) {
		if err := prepareParent(a.Name, a.Makedirs, anyPerms); err != nil {
			return state.Done{}, err
		}
		if err := moveOver(a.Source, a.Name); err != nil {
			return state.Done{}, fmt.Errorf(`Failed to move "%s" to "%s": %w`, a.Source, a.Name, err)
		}
		return state.Done{Comment: fmt.Sprintf(`Moved "%s" to "%s"`, a.Source, a.Name), Changes: value.DictOf(a.Name, a.Source)}, nil
	}
	return plan, nil
}
