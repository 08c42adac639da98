package beacon

import (
	"context"

	"brine/internal/bind"
	"brine/internal/host/procfs"
	"brine/internal/value"
)

type psConfig struct {
	Processes bind.Map[string] `salt:"processes"`
}

// Processes fires while a named process is in the state given for it: running or stopped.
func Processes() Kind {
	run := func(ctx context.Context, config psConfig, out *Sink) error {
		found := map[string]procfs.Process{}
		return out.Poll(ctx, func() error {
			if err := config.find(found); err != nil {
				return err
			}
			for name, reported := range config.Processes.All() {
				switch _, alive := found[name]; {
				case reported == "running" && alive:
					out.Emit("", value.DictOf(name, "Running"))
				case reported == "stopped" && !alive:
					out.Emit("", value.DictOf(name, "Stopped"))
				case reported != "running" && !alive:
					out.Emit("", value.DictOf(name, false))
				}
			}
			return nil
		})
	}
	return Def("ps", run,
		has("processes", "Configuration for ps beacon requires processes."),
		is[*value.Dict]("processes", "Processes for ps beacon must be a dictionary."))
}

// find brings found up to date with one process of each name. It searches only while one is missing.
func (c psConfig) find(found map[string]procfs.Process) error {
	for name, process := range found {
		if process.Name() != name {
			delete(found, name)
		}
	}
	if len(found) == len(c.Processes) {
		return nil
	}
	all, err := procfs.Processes()
	for _, process := range all {
		name := process.Name()
		if _, wanted := c.Processes.Get(name); wanted {
			found[name] = process
		}
	}
	return err
}
