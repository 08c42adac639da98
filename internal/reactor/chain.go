package reactor

import (
	"slices"
	"time"

	"brine/internal/journal"
	"brine/internal/value"
)

const (
	// A generation of the chains in memory ends at this many jobs, or at this age. Older ones are read from the store.
	chainsRemembered = 4096
	chainsAge        = 10 * time.Minute
	// longestRebuild bounds the causes that are followed back through the store.
	longestRebuild = 2000
)

// link is one firing of a file for a target, in a chain of causes.
type link struct {
	parent       *link
	file, target string
	// tally is shared with the firings of the same file and target above and
	// below, so that a loop which branches is cut as soon as one that does not.
	tally *tally
}

type tally struct {
	fired     int
	announced bool
}

func (l *link) tallyOf(file, target string) *tally {
	for ; l != nil; l = l.parent {
		if l.target == target && l.file == file {
			return l.tally
		}
	}
	return new(tally)
}

// extendChain returns a new link for each target of the attempt, or nil for one whose chain is cut.
func (r *Reactor) extendChain(b *batch, a *attempt) map[string]*link {
	chain := r.chainBehind(a.event.Cause)
	links := make(map[string]*link, 1)
	for _, call := range a.Calls {
		if _, done := links[call.Target]; done {
			continue
		}
		t := chain.tallyOf(a.File, call.Target)
		if t.fired < a.policy.LoopLimit {
			t.fired++
			links[call.Target] = &link{chain, a.File, call.Target, t}
			continue
		}
		if links[call.Target] = nil; !t.announced {
			t.announced = true
			r.opts.Log.Warn("A loop of reactions was cut", "file", a.File, "target", call.Target, "tag", a.Tag)
			b.Fire(LoopTag, a.announcement("action", "cut", "target", call.Target, "count", t.fired, "files", chain.files(t)), a.cause())
		}
	}
	return links
}

// files lists the files that take part in the loop that t counts.
func (l *link) files(t *tally) *value.List {
	var files []string
	inLoop := 0
	for ; l != nil; l = l.parent {
		if !slices.Contains(files, l.file) {
			files = append(files, l.file)
		}
		if l.tally == t {
			inLoop = len(files)
		}
	}
	return value.ListFrom(files[:inLoop])
}

// chainBehind returns the firings that led to a cause. What the store cannot tell starts a new chain.
func (r *Reactor) chainBehind(cause journal.Cause) (chain *link) {
	var jobs []*journal.Job
	for range longestRebuild {
		if cause.JID == "" && cause.Event != 0 {
			if e, _ := r.opts.Store.Event(cause.Event); e != nil {
				cause = e.Cause
				continue
			}
		}
		known := cause.JID == ""
		if !known {
			chain, known = r.chains.Get(cause.JID)
		}
		if known {
			break
		}
		stored, _ := r.opts.Store.Job(cause.JID)
		if stored == nil {
			break
		}
		jobs, cause = append(jobs, stored), stored.Cause
	}
	for _, stored := range slices.Backward(jobs) {
		chain = r.relink(chain, stored)
		r.chains.Put(stored.JID, chain, 1)
	}
	return chain
}

// relink adds the firing that made a stored job, if one did.
func (r *Reactor) relink(chain *link, stored *journal.Job) *link {
	if stored.Cause.Event == 0 {
		return chain
	}
	records, _ := r.recordsOf(stored.Cause.Event)
	for _, rec := range records {
		for _, call := range rec.Calls {
			if call.JID == stored.JID {
				t := chain.tallyOf(rec.File, call.Target)
				t.fired++
				return &link{chain, rec.File, call.Target, t}
			}
		}
	}
	return chain
}
