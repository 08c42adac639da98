package reactor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/reaction"
)

// Funcs declares the reactor.* runners.
func (r *Reactor) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("reactor.list", "List the rules in force.", r.list),
		fn.Def("reactor.add", "Add a rule until the master stops.", r.add),
		fn.Def("reactor.delete", "Remove a tag's rules until the configuration is read again.", r.delete),
		fn.Def("reactor.reset", "Close open breakers.", r.reset),
		fn.Def("reactor.history", "List recent reactions, oldest first.", r.history).PrintedBy("reactions"),
		fn.Def("reactor.trace", "Show the tree of causes and effects around a job, a run or an event.", r.trace).PrintedBy("trace"),
		fn.Def("reactor.test", "Show what an event would do, or compare today's rules with what happened. Nothing is published.", r.test),
		fn.Def("reactor.check", "Find mistakes in the rules and their files.", r.check),
	}
}

// saltsOptions are taken by Salt's runners, to no effect there either.
type saltsOptions struct {
	Saltenv string `salt:"saltenv" default:"base"`
	Test    any    `salt:"test"`
}

func (r *Reactor) list(context.Context, fn.Call, saltsOptions) ([]reaction.Rule, error) {
	return r.rulebook.current.Load().index.Rules(), nil
}

type change struct {
	Status  bool   `salt:"status"`
	Comment string `salt:"comment"`
}

type addArgs struct {
	Pattern string   `salt:"event,required" doc:"A glob on tags."`
	Files   []string `salt:"reactors,required" doc:"Reaction files."`
	saltsOptions
}

func (r *Reactor) add(_ context.Context, _ fn.Call, a addArgs) (change, error) {
	if err := r.needDaemon(); err != nil {
		return change{}, err
	}
	if !r.rulebook.add(reaction.Rule{Pattern: a.Pattern, Files: a.Files}) {
		return change{false, "Reactor already exists."}, nil
	}
	return change{true, "Reactor added."}, nil
}

type deleteArgs struct {
	Pattern string `salt:"event,required"`
	saltsOptions
}

func (r *Reactor) delete(_ context.Context, _ fn.Call, a deleteArgs) (change, error) {
	if err := r.needDaemon(); err != nil {
		return change{}, err
	}
	if !r.rulebook.delete(a.Pattern) {
		return change{false, "Reactor does not exists."}, nil
	}
	return change{true, "Reactor deleted."}, nil
}

func (r *Reactor) needDaemon() error {
	if !r.started.Load() {
		return errors.New("Reactor system is not running.")
	}
	return nil
}

type resetArgs struct {
	File string `salt:"file" default:"*" doc:"A reaction file, its name alone, or a glob."`
	Key  string `salt:"key" default:"*" doc:"A policy's key, or a glob."`
}

func (r *Reactor) reset(ctx context.Context, _ fn.Call, a resetArgs) (closed []slotID, err error) {
	if err := r.needDaemon(); err != nil {
		return nil, err
	}
	stored := make(chan struct{})
	queued := r.commit(context.WithoutCancel(ctx), func(b *batch) {
		for _, s := range r.slots {
			if s.Open && namesFile(a.File, s.File) && (a.Key == s.Key || pattern.MatchGlob(a.Key, s.Key)) {
				s.Open, s.Runs = false, nil
				s.save(b, r.rulebook.current.Load().policy(s.File))
				closed = append(closed, s.slotID)
			}
		}
		b.sends = append(b.sends, func() { close(stored) })
	})
	if queued {
		select {
		case <-stored:
			slices.SortFunc(closed, func(a, b slotID) int { return strings.Compare(a.row(), b.row()) })
			return closed, nil
		case <-ctx.Done():
		}
	}
	return nil, errors.New("the master is stopping")
}

// namesFile reports whether a glob matches a file's whole path or its end.
func namesFile(glob, file string) bool {
	return pattern.MatchGlob(glob, file) || pattern.MatchGlob("*/"+glob, file)
}
