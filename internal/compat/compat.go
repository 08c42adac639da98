// Package compat reports what of a Salt installation Brine does not support, or
// runs differently. It only reads: no template is rendered, since one could run commands.
package compat

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"brine/internal/bind"
	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/state"
)

// Function is the name of the runner and of the execution function, and Doc describes both.
const (
	Function = "compat.check"
	Doc      = "Report, by file and line, what Brine does not support or runs differently from Salt."
)

// Kind says how much a finding matters.
type Kind string

// The kinds, from the gravest.
const (
	// Blocks keeps the daemon from starting, or from reaching its peers.
	Blocks      Kind = "blocks"
	Unsupported Kind = "unsupported"
	Differs     Kind = "differs"
	// Note is no worse than it was under Salt.
	Note Kind = "note"
)

// Scope says which of Brine's daemons a finding concerns.
type Scope string

// The scopes. What concerns only minions does not hold up a swap of the master.
const (
	OnMaster  Scope = "master"
	OnMinions Scope = "minions"
)

// Finding is one thing to know before a swap.
type Finding struct {
	File    string `salt:"file"`
	Line    int    `salt:"line,omitempty"`
	Kind    Kind   `salt:"kind"`
	On      Scope  `salt:"on"`
	Problem string `salt:"problem"`
}

// Report is the result of a check.
type Report struct {
	Files    int       `salt:"files"`
	Findings []Finding `salt:"findings"`
}

// Result fails if anything blocks or is unsupported.
func (r Report) Result() fn.Result {
	result := fn.Result{Value: bind.From(r), Outputter: "findings"}
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == Blocks || f.Kind == Unsupported }) {
		result.Retcode = 1
	}
	return result
}

// Abilities is what Brine has.
type Abilities struct {
	// Funcs, States and Beacons are a minion's.
	Funcs   *fn.Registry
	States  *state.Registry
	Beacons []string
	// Own are the functions of the master's templates. It, Runners and Wheel are nil on a minion.
	Own, Runners, Wheel *fn.Registry
}

// Checker checks one installation, once.
type Checker struct {
	Abilities
	// Files serves the state tree. If it is nil, that is not read.
	Files    *fileserver.Client
	Renderer *render.Renderer

	ctx  context.Context
	call fn.Call
	cfg  *config.Common
	// self is the daemon whose configuration is checked.
	self Scope
	// programs has the site's programs, as kind.name.
	programs map[string]bool
	// read has the files that were checked, by their place in findings.
	read     map[string]bool
	findings []Finding
}

// Master checks a master's configuration, which config.InspectMaster has read, and its trees.
func (c *Checker) Master(ctx context.Context, cfg *config.Master) Report {
	c.begin(ctx, &cfg.Common, OnMaster)
	served := c.listServed(true)
	c.checkOptions()
	c.checkMasterOptions(cfg)
	c.checkReactor()
	c.checkPillarRoots()
	c.checkServed(served)
	return c.report()
}

// Minion checks a minion's configuration, which config.InspectMinion has read, and the trees that it uses.
// pillar asks its master for the pillar, and is nil without a master.
func (c *Checker) Minion(ctx context.Context, cfg *config.Minion, pillar PillarSource) Report {
	c.begin(ctx, &cfg.Common, OnMinions)
	served := c.listServed(pillar == nil)
	c.checkOptions()
	c.checkMinionOptions(cfg)
	if slices.Contains(cfg.Engines, "reactor") {
		c.checkReactor()
	}
	if pillar == nil {
		c.checkPillarRoots()
	} else if c.Files != nil {
		c.checkCompiledPillar(pillar)
	}
	c.checkServed(served)
	return c.report()
}

func (c *Checker) begin(ctx context.Context, cfg *config.Common, self Scope) {
	c.ctx, c.cfg, c.self = ctx, cfg, self
	c.call = fn.Call{Opts: cfg.Opts, Memo: new(fn.Memo)}
	c.programs, c.read = map[string]bool{}, map[string]bool{}
}

// place is a file, with the daemon that acts on it.
type place struct {
	file string
	on   Scope
}

func (c *Checker) add(at place, line int, kind Kind, format string, args ...any) {
	c.findings = append(c.findings, Finding{at.file, line, kind, at.on, fmt.Sprintf(format, args...)})
}

func (c *Checker) report() Report {
	slices.SortFunc(c.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.On, b.On), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Problem, b.Problem))
	})
	return Report{len(c.read), slices.Compact(c.findings)}
}
