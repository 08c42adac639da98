package state

import (
	"context"
	"fmt"
	"slices"

	"brine/internal/fn"
	"brine/internal/value"
)

// listen calls the watch handlers of the states that listen to one that changed, and reports whether any failed.
func (r *run) listen(ctx context.Context, call fn.Call) (anyFailed bool) {
	listeners, unknown := r.listeners()
	for _, n := range listeners {
		low := n.chunk.Low.Copy()
		low.Set("__id__", "listener_"+n.chunk.ID)
		low.Set("fun", "mod_watch")
		c := NewChunk(low)
		if earlier := r.Earlier.Dict(c.Tag()); earlier != nil {
			r.repeat(c, earlier)
			anyFailed = anyFailed || recalled(earlier).outcome == failure
			continue
		}
		if !r.admit(ctx, c) {
			break
		}
		res := r.callWithRetry(ctx, call, invocation{chunk: n.chunk, watch: true})
		r.report(c, res, r.nextRunNum())
		anyFailed = anyFailed || res.outcome == failure
		if r.failsHard(call, c, res) {
			break
		}
	}
	for _, ref := range unknown {
		c := NewChunk(value.DictOf("state", "Listen_Error", "fun", "Listen_Error", "name", "listen_"+ref.kind, "__id__", "listen_"+ref.name))
		res := held(failure, fmt.Sprintf("Referenced state %s: %s does not exist", ref.kind, ref.name))
		res.name, res.unplaced = "listen_"+ref.kind+":"+ref.name, true
		r.report(c, res, r.nextRunNum())
	}
	return anyFailed || len(unknown) > 0
}

// listeners returns the nodes to notify, each once, and the references that name nothing.
func (r *run) listeners() (nodes []*node, unknown []reference) {
	changed := func(n *node) bool { return r.results[n.index] != nil && r.results[n.index].changes.Len() > 0 }
	resolve := func(ref reference) []*node {
		found := r.graph.resolve(ref)
		if len(found) == 0 && ref.kind != anyType {
			unknown = append(unknown, ref)
		}
		return found
	}
	notified := map[*node]bool{}
	notify := func(n *node) {
		if !notified[n] {
			notified[n], nodes = true, append(nodes, n)
		}
	}
	for _, n := range r.graph.nodes {
		if n.forecastOf != nil {
			continue
		}
		for _, ref := range references(n.chunk.Low.Get("listen")) {
			if slices.ContainsFunc(resolve(ref), changed) {
				notify(n)
			}
		}
		if changed(n) {
			for _, ref := range references(n.chunk.Low.Get("listen_in")) {
				for _, listener := range resolve(ref) {
					notify(listener)
				}
			}
		}
	}
	return nodes, unknown
}
