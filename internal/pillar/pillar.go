// Package pillar compiles a minion's pillar from the pillar tree and from external sources.
package pillar

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/target"
	"brine/internal/top"
	"brine/internal/value"
)

// ErrorsKey holds the messages of a pillar that did not compile whole.
const ErrorsKey = "_errors"

// Compiler compiles pillars. It keeps nothing between them, so calls run side
// by side and none can see another's data.
type Compiler struct {
	cfg   *config.Common
	roots *fileserver.Roots
	tree  top.Tree
	log   *slog.Logger
}

// New returns the compiler of a master or of a masterless minion.
func New(cfg *config.Common, renderer *render.Renderer, log *slog.Logger) *Compiler {
	roots := fileserver.NewRoots(fileserver.RootsOptions{Envs: cfg.PillarRoots, HashType: cfg.HashType})
	files := fileserver.NewLocal(roots, fileserver.ClientOptionsOf(cfg))
	return &Compiler{cfg: cfg, roots: roots, tree: top.Tree{Files: files, Renderer: renderer, InPlace: true, BareNames: true}, log: log}
}

// Request says whose pillar to compile. Empty environments mean the configured ones.
type Request struct {
	ID                 string
	Grains             *value.Dict
	Saltenv, Pillarenv string
	// Override is laid over the result.
	Override *value.Dict
	// Remote says that a minion chose the override.
	Remote bool
}

// compilation is one minion's pillar in the making.
type compilation struct {
	*Compiler
	Request
	ctx    context.Context
	call   fn.Call
	errors []string
}

// Compile returns a new, mutable pillar. What fails is listed under ErrorsKey.
func (c *Compiler) Compile(ctx context.Context, req Request) *value.Dict {
	job := c.start(ctx, req)
	// The message could be another minion's secret, copied from the pillar tree's repository.
	if req.Remote && value.Truth(c.cfg.DecryptPillar) && strings.Contains(req.Override.String(), pgpHeader) {
		job.failf("decrypt_pillar does not apply to a pillar= argument: use pillar_enc=gpg")
		return value.DictOf(ErrorsKey, value.ListFrom(job.errors))
	}
	pillar := value.Clone(req.Override)
	if c.cfg.ExtPillarFirst {
		external := value.NewDict(0)
		job.addExternal(external)
		job.merge(pillar, value.Clone(external))
		job.call.Pillar = value.Clone(pillar)
		job.addTree(pillar, external)
	} else {
		job.addTree(pillar, value.NewDict(0))
		job.addExternal(pillar)
	}
	job.merge(pillar, value.Clone(req.Override))
	job.decryptKeys(pillar)
	if len(job.errors) > 0 {
		pillar.Set(ErrorsKey, value.ListFrom(job.errors))
	}
	return pillar
}

// Top returns the merged top files as they render for a minion, and what went wrong with them.
func (c *Compiler) Top(ctx context.Context, req Request) (*value.Dict, []string) {
	job, merged := c.start(ctx, req), value.NewDict(0)
	for _, rule := range job.rules() {
		value.DeepUpdate(merged, value.DictOf(rule.Env, value.DictOf(rule.Target, value.ListFrom(rule.Items))), false)
	}
	return merged, job.errors
}

func (c *Compiler) start(ctx context.Context, req Request) *compilation {
	req.Saltenv = cmp.Or(req.Saltenv, c.cfg.Opts.Text("saltenv"))
	if req.Pillarenv == "" && c.cfg.PillarenvFromSaltenv {
		req.Pillarenv = req.Saltenv
	}
	req.Pillarenv = cmp.Or(req.Pillarenv, c.cfg.Opts.Text("pillarenv"))
	req.Grains = value.Clone(req.Grains)
	opts := value.Clone(c.cfg.Opts)
	opts.Update(value.DictOf("id", req.ID, "minion_id", req.ID, "grains", req.Grains))
	for key, env := range (bind.Map[string]{{Key: "saltenv", Value: req.Saltenv}, {Key: "pillarenv", Value: req.Pillarenv}}).All() {
		if env != "" {
			opts.Set(key, env)
		}
	}
	call := fn.Call{Pillarenv: req.Pillarenv, Unmasked: true, Grains: req.Grains, Pillar: value.NewDict(0), Opts: opts, Memo: new(fn.Memo)}
	return &compilation{Compiler: c, Request: req, ctx: ctx, call: call}
}

func (c *compilation) failf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	c.log.Error("Pillar render error: "+message, "minion", c.ID)
	c.errors = append(c.errors, message)
}

func (c *compilation) merge(into, over *value.Dict) {
	if over.Len() == 0 {
		return
	}
	if err := value.MergeInto(into, over, value.Strategy(c.cfg.PillarMergingStrategy), c.cfg.PillarMergeLists); err != nil {
		c.failf("pillar_source_merging_strategy: %v", err)
	}
}

// envs are the environments whose top files count.
func (c *compilation) envs() []string {
	switch {
	case c.Pillarenv != "":
		return []string{c.Pillarenv}
	case value.Strategy(c.cfg.PillarMergingStrategy) == value.None:
		return []string{cmp.Or(c.Saltenv, "base")}
	}
	envs := []string{"base"}
	for _, env := range c.roots.Envs() {
		if env == "__env__" {
			env = cmp.Or(c.Saltenv, "base")
		}
		if !slices.Contains(envs, env) {
			envs = append(envs, env)
		}
	}
	return envs
}

// rules returns the top files' rules, by environment and within one by their "order".
func (c *compilation) rules() []top.Rule {
	rules, err := c.tree.Read(c.ctx, c.call, c.envs(), c.cfg.StateTop)
	if err != nil {
		c.renderFailed("Primary Top file", err)
	}
	rules = slices.DeleteFunc(top.Distinct(rules, false), func(r top.Rule) bool { return c.Pillarenv != "" && r.Env != c.Pillarenv })
	envs := slices.Clone(c.cfg.EnvOrder)
	for _, rule := range rules {
		if !slices.Contains(envs, rule.Env) {
			envs = append(envs, rule.Env)
		}
	}
	order := func(r top.Rule) (n int64) {
		if written := r.Option("order"); written != nil {
			_ = bind.Into(written, &n) // as in Salt, what is no number counts as zero
		}
		return n
	}
	slices.SortStableFunc(rules, func(a, b top.Rule) int {
		return cmp.Or(cmp.Compare(slices.Index(envs, a.Env), slices.Index(envs, b.Env)), cmp.Compare(order(a), order(b)))
	})
	return rules
}

// assign matches against known, which never holds the override: a minion could choose that.
func (c *compilation) assign(rules []top.Rule, known *value.Dict) []top.Assignment {
	facts := target.Facts{ID: c.ID, Grains: c.Grains, Pillar: known}
	return top.Matcher{Facts: facts, Nodegroups: c.cfg.Nodegroups, Log: c.log}.Assign(rules)
}
