package state

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// requisite is a kind of edge. Their order is Salt's weight for ordering states.
type requisite uint8

const (
	onfail requisite = iota
	onfailAny
	onfailAll
	require
	requireAny
	onchanges
	onchangesAny
	watch
	watchAny
	prereq
	requisiteCount
)

var requisiteNames = [requisiteCount]string{
	"onfail", "onfail_any", "onfail_all", "require", "require_any", "onchanges", "onchanges_any", "watch", "watch_any", "prereq",
}

// linkOrder is the order in which a chunk's requisites become edges.
var linkOrder = [requisiteCount]requisite{require, requireAny, watch, watchAny, prereq, onfail, onfailAny, onfailAll, onchanges, onchangesAny}

func (r requisite) String() string { return requisiteNames[r] }

func isRequisite(key string) bool { return key == "listen" || slices.Contains(requisiteNames[:], key) }

// anyType is the type of a reference that is a bare ID or name.
const anyType = "id"

// reference is one entry of a requisite, such as "pkg: nginx".
type reference struct {
	kind, name string
	// notText is set when the name was written as a number or the like.
	notText bool
}

// references reads a requisite's entries. A type may come with its function, as in "salt.state: migrate".
func references(v any) []reference {
	items := listed(v)
	var refs []reference
	for _, item := range items {
		entries, isMapping := item.(*value.Dict)
		if !isMapping && item != nil {
			refs = append(refs, reference{kind: anyType, name: value.Str(item)})
		}
		for key, name := range entries.Named() {
			kind, _, _ := strings.Cut(key, ".")
			if _, isText := name.(string); name != nil {
				refs = append(refs, reference{kind: kind, name: value.Str(name), notText: !isText})
			}
		}
	}
	return refs
}

// verdict is what a chunk's requisites allow.
type verdict int

const (
	proceed verdict = iota
	// triggered means that a watched state changed.
	triggered
	requisiteFailed
	nothingAhead
	nothingFailed
	nothingChanged
	// skipped and skippedWatch follow a state that asks for its changes not to count.
	skipped
	skippedWatch
)

// tally counts the results behind one kind of requisite.
type tally struct {
	count, failed, pending, changed int
	// ran counts the states that ran without failing, and faulty those that ran without succeeding.
	ran, faulty, succeeded int
}

func (t *tally) add(r *result) {
	t.count++
	switch r.outcome {
	case failure:
		t.failed++
	case undecided:
		t.pending++
	case success:
		t.succeeded++
	}
	if r.outcome != failure && r.changes.Len() > 0 {
		t.changed++
	}
	if !r.notRun && r.outcome != failure {
		t.ran++
	}
	if !r.notRun && r.outcome != success {
		t.faulty++
	}
}

// judge reads the results of the nodes that n depends on.
func judge(n *node, results []*result) verdict {
	var of [requisiteCount]tally
	skip := false
	for _, e := range n.needs {
		r := results[e.other.index]
		of[e.kind].add(r)
		skip = skip || value.Truth(r.extra.Get("skip_req"))
	}
	noneOf := func(t tally) bool { return t.failed > 0 && t.ran == 0 }
	noFault := func(t tally) bool { return t.succeeded > 0 && t.faulty == 0 }
	changed := of[onchanges].changed+of[onchangesAny].changed > 0
	watched := of[watch].changed+of[watchAny].changed > 0
	unfailed := noFault(of[onfail]) || noFault(of[onfailAny]) || of[onfailAll].succeeded > 0
	switch {
	case of[require].failed+of[watch].failed+of[prereq].failed > 0 || noneOf(of[requireAny]) || noneOf(of[watchAny]):
		return requisiteFailed
	case skip && (changed || of[prereq].pending > 0):
		return skipped
	case skip && watched:
		return skippedWatch
	case of[prereq].count > 0 && of[prereq].pending == 0:
		return nothingAhead
	case of[prereq].succeeded > 0:
		return proceed
	case unfailed && !changed:
		return nothingFailed
	case of[onchanges].count+of[onchangesAny].count > 0 && !changed:
		return nothingChanged
	case watched:
		return triggered
	case unfailed:
		return nothingFailed
	}
	return proceed
}
