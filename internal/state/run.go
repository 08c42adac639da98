package state

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"brine/internal/fn"
	"brine/internal/value"
)

// Engine runs graphs.
type Engine struct {
	States *Registry
	// Funcs serves onlyif, unless, check_cmd and slots.
	Funcs *fn.Registry
	Log   *slog.Logger
}

// With returns an engine that knows further state functions.
func (e *Engine) With(funcs ...Func) *Engine {
	states := new(Registry)
	states.Add(e.States.All()...)
	states.Add(funcs...)
	return &Engine{States: states, Funcs: e.Funcs, Log: e.Log}
}

// RunOptions adjust one run. The functions may be nil, and parallel states call them concurrently.
type RunOptions struct {
	// Failhard is the default of each state's failhard.
	Failhard bool
	// Mock reports each state without calling it.
	Mock bool
	// MaxParallel bounds the parallel states under way; zero means no bound.
	MaxParallel int
	// Conditions is the option global_state_conditions.
	Conditions *value.Dict
	// OnlyID limits the run to one ID and what it requires.
	OnlyID string
	// Earlier holds results by tag that stand in for running those chunks.
	Earlier *value.Dict

	// Admit is asked before each chunk, and ends the run by saying no.
	Admit func(ctx context.Context, c *Chunk) bool
	// Starting is told before a chunk's function is called. An error fails the chunk instead.
	Starting func(c *Chunk) error
	// Finished is given each result.
	Finished func(c *Chunk, result *value.Dict)
	// Reload returns the call with fresh facts, for reload_grains and reload_pillar.
	Reload func(ctx context.Context, call fn.Call, grains, pillar bool) (fn.Call, error)
}

// Report is what a run came to.
type Report struct {
	// Results holds each chunk's result under its tag.
	Results *value.Dict
	// Failed is set if a state failed and no onfail state with "onfail_stop: False" made up for it.
	Failed bool
	// Stopped is set if Admit or the context ended the run early.
	Stopped bool
}

// run is the state of one Engine.Run.
type run struct {
	*Engine
	RunOptions
	graph    *Graph
	lowstate func() *value.List

	// results and ended are by node index. A result is written once, and read after its node has ended.
	results []*result
	// ended holds a channel for each parallel node, closed at its end.
	ended    []chan struct{}
	parallel sync.WaitGroup
	slots    chan struct{}

	failedHard, stopped atomic.Bool

	mu       sync.Mutex
	runNum   int
	reported *value.Dict
}

// Run runs a graph. The call's grains and pillar should be the run's own, since templates may change them.
func (e *Engine) Run(ctx context.Context, call fn.Call, g *Graph, opts RunOptions) Report {
	r := &run{
		Engine: e, RunOptions: opts, graph: g, lowstate: sync.OnceValue(g.Low),
		results: make([]*result, len(g.nodes)), ended: make([]chan struct{}, len(g.nodes)), reported: value.NewDict(len(g.nodes)),
	}
	if opts.MaxParallel > 0 {
		r.slots = make(chan struct{}, opts.MaxParallel)
	}
	call.Unmasked = true
	for _, n := range g.selected(opts.OnlyID) {
		if r.halted() {
			break
		}
		call = r.step(ctx, call, n)
	}
	r.parallel.Wait()
	failed := false
	if opts.OnlyID == "" && !r.stopped.Load() {
		failed = r.listen(ctx, call)
	}
	return Report{Results: r.reported, Failed: failed || r.unhandledFailure(), Stopped: r.stopped.Load()}
}

// selected returns the nodes of one ID with all that they need, or every node.
func (g *Graph) selected(id string) []*node {
	if id == "" {
		return g.nodes
	}
	wanted := make([]bool, len(g.nodes))
	for _, n := range slices.Backward(g.nodes) {
		if wanted[n.index] = wanted[n.index] || n.chunk.ID == id; wanted[n.index] {
			for _, e := range n.needs {
				wanted[e.other.index] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !wanted[n.index] })
}

func (r *run) halted() bool { return r.failedHard.Load() || r.stopped.Load() }

func (r *run) admit(ctx context.Context, c *Chunk) bool {
	if ctx.Err() != nil || r.Admit != nil && !r.Admit(ctx, c) {
		r.stopped.Store(true)
	}
	return !r.stopped.Load()
}

// step runs one node or starts it in the background, and returns the call for the nodes after it.
func (r *run) step(ctx context.Context, call fn.Call, n *node) fn.Call {
	c := n.chunk
	switch {
	case r.results[n.index] != nil: // its forecast settled it
	case r.recall(call, n):
	case n.forecastOf == nil && value.Truth(c.Low.Get("parallel")):
		r.startParallel(ctx, call, n)
	case !r.await(n) || !r.admit(ctx, c):
	case n.forecastOf != nil:
		r.forecast(ctx, call, n)
	default:
		r.finish(call, n, r.decide(ctx, call, n), r.nextRunNum())
		return r.reload(ctx, call, c)
	}
	return call
}

// recall takes a node's result from an earlier run, if that has one.
func (r *run) recall(call fn.Call, n *node) bool {
	if r.Earlier.Len() == 0 {
		return false
	}
	earlier := r.Earlier.Dict(n.chunk.Tag())
	if earlier == nil {
		return false
	}
	r.results[n.index] = recalled(earlier)
	if n.forecastOf == nil {
		r.repeat(n.chunk, earlier)
		if r.failsHard(call, n.chunk, r.results[n.index]) {
			r.failedHard.Store(true)
		}
	}
	return true
}

func (r *run) repeat(c *Chunk, earlier *value.Dict) {
	earlier = earlier.Copy()
	earlier.Set("__run_num__", r.nextRunNum())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported.Set(c.Tag(), earlier)
}

// await waits for the parallel states that n needs, and reports whether the run goes on.
func (r *run) await(n *node) bool {
	for _, e := range n.needs {
		if ended := r.ended[e.other.index]; ended != nil {
			<-ended
		}
	}
	return !r.halted()
}

func (r *run) startParallel(ctx context.Context, call fn.Call, n *node) {
	// A state that can start at once counts as started, whatever fails after it.
	waits := r.slots != nil || slices.ContainsFunc(n.needs, func(e edge) bool { return r.ended[e.other.index] != nil })
	if !waits && !r.admit(ctx, n.chunk) {
		return
	}
	ended, runNum := make(chan struct{}), r.nextRunNum()
	r.ended[n.index] = ended
	call.Grains, call.Pillar = value.Clone(call.Grains), value.Clone(call.Pillar)
	r.parallel.Go(func() {
		defer close(ended)
		r.await(n)
		if r.slots != nil {
			r.slots <- struct{}{}
			defer func() { <-r.slots }()
		}
		if !waits || !r.halted() && r.admit(ctx, n.chunk) {
			res := r.decide(ctx, call, n)
			res.addExtra(value.DictOf("__parallel__", true))
			r.finish(call, n, res, runNum)
		}
	})
}

// decide gives a node the result that its requisites call for.
func (r *run) decide(ctx context.Context, call fn.Call, n *node) *result {
	v := judge(n, r.results)
	if v == requisiteFailed && n.forecast != nil {
		abandoned := *r.results[n.forecast.index]
		abandoned.changes = nil
		return &abandoned
	}
	if res := r.holdBack(n, v); res != nil {
		return res
	}
	if r.Starting != nil {
		if err := r.Starting(n.chunk); err != nil {
			return held(failure, err.Error())
		}
	}
	res := r.callWithRetry(ctx, call, invocation{chunk: n.chunk})
	switch {
	case v == skippedWatch:
		res.comment += " mod_watch was not run because requisites were skipped by another state"
	case v == triggered && answersWatch(res):
		return r.callWithRetry(ctx, call, invocation{chunk: n.chunk, watch: true, changed: r.changedWatches(n)})
	}
	return res
}

func answersWatch(res *result) bool {
	return !res.guarded && !res.unplaced && !res.refused && (res.changes.Len() == 0 || value.Truth(res.extra.Get("force_mod_watch")))
}

// holdBack returns the result of a node that must not run, or nil.
func (r *run) holdBack(n *node, v verdict) *result {
	switch v {
	case requisiteFailed:
		return held(failure, "One or more requisite failed: "+strings.Join(r.failedNeeds(n), ", "))
	case skipped:
		return held(success, "State was not run because requisites were skipped by another state")
	case nothingAhead:
		return held(success, "No changes detected")
	case nothingFailed:
		return held(success, "State was not run because onfail req did not change")
	case nothingChanged:
		return held(success, "State was not run because none of the onchanges reqs changed")
	}
	return nil
}

func (r *run) failedNeeds(n *node) []string {
	var names []string
	for _, e := range n.needs {
		if r.results[e.other.index].outcome == failure {
			names = append(names, e.other.chunk.SLS+"."+e.other.chunk.ID)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *run) changedWatches(n *node) []string {
	var names []string
	for _, e := range n.needs {
		if e.kind == watch && r.results[e.other.index].changes.Len() > 0 {
			names = append(names, e.other.chunk.State+": "+e.other.chunk.ID)
		}
	}
	return names
}

// forecast finds out whether the target of a prereq will change. If its requisites hold it back, that is final.
func (r *run) forecast(ctx context.Context, call fn.Call, n *node) {
	v := judge(n, r.results)
	res := r.holdBack(n, v)
	if res != nil {
		r.finish(call, n.forecastOf, res, r.nextRunNum())
	} else {
		call.Test = true
		res = r.call(ctx, call, invocation{chunk: n.chunk})
		if v == triggered && answersWatch(res) {
			res = r.call(ctx, call, invocation{chunk: n.chunk, watch: true, changed: r.changedWatches(n)})
		}
	}
	r.results[n.index] = res
}

func (r *run) nextRunNum() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runNum++
	return r.runNum - 1
}

func (r *run) finish(call fn.Call, n *node, res *result, runNum int) {
	r.results[n.index] = res
	r.report(n.chunk, res, runNum)
	if r.failsHard(call, n.chunk, res) {
		r.failedHard.Store(true)
	}
}

func (r *run) failsHard(call fn.Call, c *Chunk, res *result) bool {
	if res.outcome != failure || call.Test {
		return false
	}
	if own, given := c.Low.Lookup("failhard"); given {
		return value.Truth(own)
	}
	return r.Failhard
}

func (r *run) report(c *Chunk, res *result, runNum int) {
	entry := res.dict(c, runNum)
	if res.outcome == failure && !res.notRun {
		r.Log.Error("State failed", "id", c.ID, "fun", c.Function())
	} else {
		r.Log.Info("Completed state", "id", c.ID, "fun", c.Function())
	}
	r.mu.Lock()
	r.reported.Set(c.Tag(), entry)
	r.mu.Unlock()
	if r.Finished != nil {
		r.Finished(c, entry)
	}
}

func (r *run) reload(ctx context.Context, call fn.Call, c *Chunk) fn.Call {
	grains, pillar := value.Truth(c.Low.Get("reload_grains")), value.Truth(c.Low.Get("reload_pillar"))
	if r.Reload == nil || !grains && !pillar {
		return call
	}
	fresh, err := r.Reload(ctx, call, grains, pillar)
	if err != nil {
		r.Log.Error("The run keeps its old grains and pillar", "id", c.ID, "err", err)
		return call
	}
	return fresh
}

func (r *run) unhandledFailure() bool {
	is := func(n *node, o outcome) bool { return r.results[n.index] != nil && r.results[n.index].outcome == o }
	handles := func(e edge) bool {
		return e.kind == onfail && e.other.chunk.Low.Get("onfail_stop") == false && is(e.other, success)
	}
	return slices.ContainsFunc(r.graph.nodes, func(n *node) bool {
		return n.forecastOf == nil && is(n, failure) && !slices.ContainsFunc(n.feeds, handles)
	})
}
