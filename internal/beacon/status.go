package beacon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"brine/internal/bind"
	"brine/internal/value"
)

type statusConfig struct {
	Wanted *value.Dict `salt:",kwargs"`
}

// SystemStatus sends the results of status.* functions at every poll.
func SystemStatus(funcs Functions) Kind {
	run := func(ctx context.Context, config statusConfig, out *Sink) error {
		wanted := config.Wanted
		if wanted.Len() == 0 {
			wanted = value.DictOf("loadavg", "all", "cpustats", "all", "meminfo", "all", "vmstats", "all", "time", "all")
		}
		return out.Poll(ctx, func() error {
			var failures []error
			stamp, data := time.Now().UTC().Format(stampLayout), value.NewDict(wanted.Len())
			for name, fields := range wanted.Named() {
				result, err := funcs.Call(ctx, "status."+name, nil, nil)
				if err != nil {
					result = value.NewDict(0)
				} else if result, err = pickFields(result, fields); err != nil {
					result = err.Error()
				}
				if err != nil {
					failures = append(failures, fmt.Errorf("status.%s: %w", name, err))
				}
				data.Set(name, result)
			}
			out.Emit(stamp, value.DictOf("data", data))
			return errors.Join(failures...)
		})
	}
	return Def("status", run, func(options *value.Dict) error {
		for name := range options.Named() {
			if !funcs.Has("status." + name) {
				return invalid("Configuration for status beacon is invalid: there is no function status.%s", name)
			}
		}
		return nil
	})
}

func pickFields(result, written any) (any, error) {
	var fields []any
	if err := bind.Into(written, &fields); err != nil {
		return nil, err
	}
	picked := value.NewDict(len(fields))
	for _, field := range fields {
		if field == "all" {
			return result, nil
		}
		item, ok := value.Traverse(result, value.Str(field), "\x00")
		if !ok {
			return nil, invalid("Status beacon is incorrectly configured: %s", value.Repr(field))
		}
		picked.Set(field, item)
	}
	return picked, nil
}
