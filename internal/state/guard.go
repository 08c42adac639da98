package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// guard applies onlyif, unless and creates. It returns the result of a state that they hold back, or nil.
func (r *run) guard(ctx context.Context, call fn.Call, c *Chunk) (*result, error) {
	var comments []string
	skip := false
	for _, key := range []string{"onlyif", "unless"} {
		conditions := c.Low.Get(key)
		if conditions == nil {
			continue
		}
		holds, err := r.allHold(ctx, call, c, key, listed(conditions))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		skip = skip || holds == (key == "unless")
		comments = append(comments, fmt.Sprintf("%s condition is %t", key, holds))
	}
	if paths := c.Low.Get("creates"); paths != nil {
		exist, comment := created(paths)
		skip, comments = skip || exist, append(comments, comment)
	}
	if !skip {
		return nil, nil
	}
	return &result{comment: strings.Join(comments, "\n"), guarded: true}, nil
}

func (r *run) allHold(ctx context.Context, call fn.Call, c *Chunk, key string, conditions []any) (holds bool, err error) {
	holds = key == "onlyif"
	for _, condition := range conditions {
		switch condition := condition.(type) {
		case *value.Dict:
			holds, err = r.functionHolds(ctx, call, c, condition)
		case string:
			if strings.TrimSpace(condition) == "" {
				return false, errors.New("the command is empty")
			}
			holds, err = r.succeeds(ctx, call, condition, commandOptions(c))
			if err != nil && ctx.Err() == nil && !misdeclared(err) {
				// Its directory or user does not exist yet. As in Salt, the state is then left alone.
				r.Log.Warn("A condition could not be run", "id", c.ID, "keyword", key, "err", err)
				holds, err = key == "unless", nil
			}
		default:
			// Salt runs the state whatever such a value is, unless a later condition decides. Trees rely on that.
			r.Log.Warn("A condition that is neither a command nor a function is ignored", "id", c.ID, "keyword", key)
			holds = key == "onlyif"
			continue
		}
		if err != nil || !holds {
			break
		}
	}
	return holds, err
}

func misdeclared(err error) bool {
	_, badArguments := errors.AsType[*bind.ArgError](err)
	_, missing := errors.AsType[*fn.NotAvailableError](err)
	return badArguments || missing
}

func commandOptions(c *Chunk) *value.Dict {
	options, excluded := value.NewDict(0), listed(c.Low.Get("cmd_opts_exclude"))
	for _, key := range guardOptions {
		if val := c.Low.Get(key); val != nil && !slices.Contains(excluded, any(key)) {
			options.Set(key, val)
		}
	}
	return options
}

// succeeds runs a shell command and reports whether it exits with zero.
func (r *run) succeeds(ctx context.Context, call fn.Call, command string, options *value.Dict) (bool, error) {
	options.Set("python_shell", true)
	options.Set("ignore_retcode", true)
	code, err := r.Funcs.Call(ctx, call, "cmd.retcode", []any{command}, options)
	return code.Value == int64(0), err
}

// functionHolds calls a condition of the form {fun: name, args: [...], get_return: key, keyword: value}.
func (r *run) functionHolds(ctx context.Context, call fn.Call, c *Chunk, condition *value.Dict) (bool, error) {
	kwargs := condition.Copy()
	if err := r.fillSlots(ctx, call, c, kwargs); err != nil {
		return false, err
	}
	name, named := kwargs.Delete("fun")
	if !named {
		return false, errors.New("no `fun` argument")
	}
	var args []any
	if given, ok := kwargs.Delete("args"); ok {
		args = listed(given)
	}
	path, _ := kwargs.Delete("get_return")
	returned, err := r.callFor(ctx, call, c, value.Str(name), args, kwargs)
	if value.Truth(path) {
		returned.Value, _ = value.Traverse(returned.Value, value.Str(path), "")
	}
	return returned.Retcode == 0 && value.Truth(returned.Value), err
}

// callFor calls an execution function for a chunk, as the chunk's runas if the function can take one.
func (r *run) callFor(ctx context.Context, call fn.Call, c *Chunk, name string, args []any, kwargs *value.Dict) (fn.Result, error) {
	if user := c.Low.Get("runas"); value.Truth(user) && !kwargs.Has("runas") {
		if f, known := r.Funcs.Lookup(name); known && f.Signature().Has("runas") {
			kwargs.Set("runas", user)
		}
	}
	return r.Funcs.Call(ctx, call, name, args, kwargs)
}

func created(paths any) (exist bool, comment string) {
	for _, path := range listed(paths) {
		if _, err := os.Stat(value.Str(path)); err != nil {
			return false, "Creates files not found"
		}
	}
	if path, ok := paths.(string); ok {
		return true, path + " exists"
	}
	return true, "All files in creates exist"
}

// checkCmd lets the chunk's check_cmd overrule its result.
func (r *run) checkCmd(ctx context.Context, call fn.Call, c *Chunk, res *result) error {
	commands := c.Low.Get("check_cmd")
	if !value.Truth(commands) {
		return nil
	}
	for _, command := range listed(commands) {
		passed, err := r.succeeds(ctx, call, value.Str(command), value.DictOf("runas", c.Low.Get("runas")))
		if err != nil {
			return fmt.Errorf("check_cmd: %w", err)
		}
		if !passed {
			res.outcome, res.comment = failure, "check_cmd determined the state failed"
			return nil
		}
	}
	res.outcome, res.comment = success, "check_cmd determined the state succeeded"
	return nil
}
