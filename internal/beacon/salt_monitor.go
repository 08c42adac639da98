package beacon

import (
	"context"
	"errors"
	"fmt"

	"brine/internal/value"
)

type monitorConfig struct {
	Written any `salt:"salt_fun"`
}

type monitoredCall struct {
	fun    string
	args   *value.List
	kwargs *value.Dict
	// always is set for a lone function, whose false results are sent too.
	always bool
}

// SaltMonitor runs execution functions and sends their results.
func SaltMonitor(funcs Functions) Kind {
	run := func(ctx context.Context, config monitorConfig, out *Sink) error {
		calls, err := monitoredCalls(config.Written)
		if err != nil {
			return err
		}
		return out.Poll(ctx, func() error {
			var failures []error
			for _, call := range calls {
				failures = append(failures, call.run(ctx, funcs, out))
			}
			return errors.Join(failures...)
		})
	}
	known := func(options *value.Dict) error {
		calls, err := monitoredCalls(options.Get("salt_fun"))
		for _, call := range calls {
			if !funcs.Has(call.fun) {
				return fmt.Errorf("%s not in __salt__", call.fun)
			}
		}
		return err
	}
	return Def("salt_monitor", run, has("salt_fun", "Configuration for salt_monitor beacon requires salt_fun."), known)
}

func monitoredCalls(written any) ([]monitoredCall, error) {
	entries, ok := written.(*value.List)
	if !ok {
		return []monitoredCall{{fun: value.Str(written), always: true}}, nil
	}
	var calls []monitoredCall
	for _, entry := range entries.Items() {
		detailed, ok := entry.(*value.Dict)
		if !ok {
			calls = append(calls, monitoredCall{fun: value.Str(entry)})
		}
		for fun, written := range detailed.Named() {
			call, err := detailedCall(fun, written)
			if err != nil {
				return nil, err
			}
			calls = append(calls, call)
		}
	}
	return calls, nil
}

func detailedCall(fun string, written any) (monitoredCall, error) {
	call := monitoredCall{fun: fun}
	details, ok := written.(*value.Dict)
	if !ok && value.Truth(written) {
		return call, fmt.Errorf("the options of fun %s must be a mapping with args or kwargs", fun)
	}
	for key, item := range details.Named() {
		switch key {
		case "args":
			if call.args, ok = item.(*value.List); !ok {
				return call, fmt.Errorf("args key for fun %s must be list", fun)
			}
		case "kwargs":
			if call.kwargs, ok = Flatten(item); !ok {
				return call, fmt.Errorf("kwargs key for fun %s must be list of key value pairs", fun)
			}
		default:
			return call, fmt.Errorf("key %s not allowed under fun %s", key, fun)
		}
	}
	return call, nil
}

func (c monitoredCall) run(ctx context.Context, funcs Functions, out *Sink) error {
	result, err := funcs.Call(ctx, c.fun, value.Clone(c.args).Items(), value.Clone(c.kwargs))
	if err != nil {
		return fmt.Errorf("%s: %w", c.fun, err)
	}
	if !c.always && !value.Truth(result) {
		return nil
	}
	data := value.DictOf("salt_fun", c.fun, "ret", result)
	if c.args.Len() > 0 {
		data.Set("args", c.args)
	}
	if c.kwargs.Len() > 0 {
		data.Set("kwargs", value.Clone(c.kwargs))
	}
	out.Emit("", data)
	return nil
}
