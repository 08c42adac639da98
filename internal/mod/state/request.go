package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/value"
)

// requests are the runs that wait for approval on the minion, in Salt's own file.
type requests struct {
	module *Module
	mu     sync.Mutex
}

func (m *Module) requestFuncs() []fn.Func {
	r := &requests{module: m}
	return []fn.Func{
		fn.Def("state.request", "Forecast a run, and keep it for state.run_request.", listProblems(r.add)),
		fn.Def("state.check_request", "Return the requested runs, or one of them.", r.check),
		fn.Def("state.clear_request", "Forget the requested runs, or one of them.", r.clear),
		fn.Def("state.run_request", "Apply a requested run.", listProblems(r.run)),
	}
}

func requestFile(call fn.Call) string {
	return filepath.Join(call.Opts.Text("cachedir"), "req_state.p")
}

func readRequests(call fn.Call) (*value.Dict, error) {
	data, err := os.ReadFile(requestFile(call))
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(0), nil
	} else if err != nil {
		return nil, err
	}
	stored, err := codec.Unpack(data)
	all, ok := stored.(*value.Dict)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is damaged; state.clear_request removes it", requestFile(call))
	}
	return all, nil
}

func (r *requests) edit(call fn.Call, change func(all *value.Dict)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, err := readRequests(call)
	if err != nil {
		return err
	}
	change(all)
	return atomicfile.Write(requestFile(call), codec.Pack(all), atomicfile.Options{Perm: 0o600})
}

func (r *requests) apply(ctx context.Context, call fn.Call, mods any, options *value.Dict) (fn.Result, error) {
	options = options.Copy()
	options.Delete("name")
	options.Set("mods", mods)
	var a applyArgs
	if err := bind.Into(options, &a); err != nil {
		return fn.Result{}, err
	}
	return r.module.apply(ctx, call, a)
}

func (r *requests) add(ctx context.Context, call fn.Call, a struct {
	Mods    any         `salt:"mods" doc:"SLS names; none means the highstate."`
	Options *value.Dict `salt:",kwargs" doc:"The request's name, and the arguments of state.apply."`
}) (fn.Result, error) {
	options := a.Options.Copy()
	options.Set("test", true)
	forecast, err := r.apply(ctx, call, a.Mods, options)
	if err != nil {
		return forecast, err
	}
	return forecast, r.edit(call, func(all *value.Dict) {
		all.Set(cmp.Or(options.Text("name"), "default"), value.DictOf("test_run", forecast.Value, "mods", a.Mods, "kwargs", options))
	})
}

type requestName struct {
	Name string `salt:"name"`
}

func (*requests) check(_ context.Context, call fn.Call, a requestName) (any, error) {
	all, err := readRequests(call)
	if err != nil || a.Name == "" {
		return all, err
	}
	if !all.Has(a.Name) {
		return nil, fmt.Errorf("there is no request named '%s'", a.Name)
	}
	return all.Get(a.Name), nil
}

func (r *requests) clear(_ context.Context, call fn.Call, a requestName) (had bool, err error) {
	if a.Name == "" {
		return true, os.RemoveAll(requestFile(call))
	}
	err = r.edit(call, func(all *value.Dict) { _, had = all.Delete(a.Name) })
	return had, err
}

func (r *requests) run(ctx context.Context, call fn.Call, a struct {
	Name    string      `salt:"name" default:"default"`
	Options *value.Dict `salt:",kwargs" doc:"Arguments of state.apply, laid over the request's."`
}) (fn.Result, error) {
	all, err := readRequests(call)
	request := all.Dict(a.Name)
	if request == nil {
		return fn.Result{Value: value.NewDict(0)}, err
	}
	options := request.Dict("kwargs").Copy()
	options.Delete("test")
	options.Update(a.Options)
	result, err := r.apply(ctx, call, request.Get("mods"), options)
	if err == nil && !value.Truth(options.Get("test")) {
		_, err = r.clear(ctx, call, requestName{a.Name})
	}
	return result, err
}
