package beacon

import (
	"context"
	"maps"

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
		search := processSearch{found: map[string]procfs.Process{}}
		return out.Poll(ctx, func() error {
			if err := search.update(config.Processes); err != nil {
				return err
			}
			for name, reported := range config.Processes.All() {
				switch _, alive := search.found[name]; {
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

// processSearch remembers what spares it reading every process's name at each poll.
type processSearch struct {
	// found holds one process of each wanted name that has any.
	found map[string]procfs.Process
	// settled says, of each process seen before, whether its name can never become a wanted one.
	settled map[procfs.Process]bool
}

// update searches only while a name is missing.
func (s *processSearch) update(wanted bind.Map[string]) error {
	maps.DeleteFunc(s.found, func(name string, process procfs.Process) bool { return process.Name() != name })
	if len(s.found) == len(wanted) {
		s.settled = nil // ids may be reused before the next search
		return nil
	}
	all, err := procfs.Processes()
	settled := make(map[procfs.Process]bool, len(all))
	for _, process := range all {
		skip, seen := s.settled[process]
		if settled[process] = skip; skip {
			continue
		}
		name := process.Name()
		if _, ok := wanted.Get(name); ok {
			s.found[name] = process
		} else if !seen {
			stat, _ := process.Stat()
			settled[process] = stat.Kernel // it runs no program
		}
	}
	s.settled = settled
	return err
}
