package reactor

import (
	"context"
	"slices"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/reaction"
)

type checkReport struct {
	Files    int                `salt:"files"`
	Problems []reaction.Problem `salt:"problems"`
}

func (r *Reactor) check(ctx context.Context, _ fn.Call, _ fn.None) (fn.Result, error) {
	var report checkReport
	rules := r.rulebook.current.Load()
	var entries []string
	for _, rule := range rules.index.Rules() {
		entries = append(entries, rule.Files...)
	}
	files := r.files(ctx, entries)
	for _, file := range files {
		report.Problems = append(report.Problems, r.opts.Compiler.Check(ctx, r.opts.NewCall(), file, r.has)...)
	}
	for _, entry := range rules.policies {
		if !slices.ContainsFunc(files, pattern.Glob(entry.Key).Match) {
			report.Problems = append(report.Problems, reaction.Problem{File: entry.Key, Problem: "this entry of reactor_policies matches no reaction file"})
		}
	}
	report.Files = len(files)
	return fn.Result{Value: bind.From(report), Retcode: min(len(report.Problems), 1)}, nil
}

func (r *Reactor) has(kind reaction.Kind, name string) (found bool) {
	if kind == reaction.Runner || kind == reaction.Wheel {
		_, found = r.opts.Runs.Lookup(kind, name)
	} else {
		_, found = r.opts.MinionFuncs.Lookup(name)
	}
	return found
}
