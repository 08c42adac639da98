package orchestrate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/journal"
	statemod "brine/internal/mod/state"
	"brine/internal/value"
)

const (
	// runBucket holds a record for each run that has not ended, and ledgerBucket what those runs have done.
	runBucket    = "orchestration"
	ledgerBucket = "orchestration_steps"

	recordVersion = 1
	// resumable is how long an interrupted run is kept.
	resumable = 30 * 24 * time.Hour
)

// record is what a run needs to go on after a restart.
type record struct {
	Version int                      `salt:"version"`
	Args    statemod.OrchestrateArgs `salt:"args"`
	// High is the plan as first rendered: a resumed run follows it whatever the files say by then.
	High *value.Dict `salt:"high"`
	// Origin is the jid under which the run first started; Head and Started say when, on the bus and in Unix nanoseconds.
	Origin  string `salt:"origin"`
	Head    int64  `salt:"head"`
	Started int64  `salt:"started"`
}

// The kinds of row in a ledger.
const (
	stepRows = "step" // a chunk's tag: its result
	jobRows  = "job"  // a job's jid: its step
	waitRows = "wait" // a tag glob and an id: where on the bus the last wait for them ended
)

// ledger notes a run's progress under keys that begin with its prefix. A nested
// run's ledger lies within its parent's, and so is resumed with it.
type ledger struct {
	prefix string

	mu sync.Mutex
	// earlier holds the rows from before a resume that nobody has recalled yet, by whole key.
	earlier *value.Dict
	keys    []string
}

func (l *ledger) note(g *journal.Group, kind, name string, v any) {
	key := l.prefix + kind + "/" + name
	g.Put(ledgerBucket, key, v, time.Now().Add(resumable))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keys = append(l.keys, key)
}

// take removes the earlier rows under a prefix and returns them.
func (l *ledger) take(prefix string) *value.Dict {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := value.NewDict(0)
	for key, v := range l.earlier.Named() {
		if strings.HasPrefix(key, prefix) {
			taken.Set(key, v)
			l.earlier.Delete(key)
		}
	}
	return taken
}

// recall returns, once, the earlier rows of a kind by name.
func (l *ledger) recall(kind string) *value.Dict {
	prefix, rows := l.prefix+kind+"/", value.NewDict(0)
	for key, v := range l.take(prefix).Named() {
		rows.Set(strings.TrimPrefix(key, prefix), v)
	}
	return rows
}

func newLedger(prefix string, earlier *value.Dict) *ledger {
	return &ledger{prefix: prefix, earlier: earlier, keys: earlier.Keys().Strings()}
}

// parent is the context key under which a runner step offers a nested run its place.
type parent struct{}

type place struct {
	run  *run
	call string
}

// open makes the run resumable. If it resumes another, it takes that one's place in the same commit.
func (r *run) open(ctx context.Context, resumed string) error {
	if within, nested := ctx.Value(parent{}).(place); nested && resumed == "" {
		prefix := fmt.Sprintf("%snested/%x/", within.run.ledger.prefix, sha256.Sum256([]byte(within.call)))
		r.ledger = newLedger(prefix, within.run.ledger.take(prefix))
		if r.ledger.earlier.Len() > 0 {
			r.Head, r.Started = within.run.Head, within.run.Started
		}
		r.recallProgress()
		return nil
	}
	g, earlier := new(journal.Group), value.NewDict(0)
	if resumed != "" {
		for row, err := range r.Store.Rows(journal.Prefix(ledgerBucket, r.Origin+"/")) {
			if err != nil {
				return err
			}
			earlier.Set(row.Key, row.Value)
		}
		g.Delete(runBucket, resumed)
	}
	r.ledger = newLedger(r.Origin+"/", earlier)
	r.recallProgress()
	g.Put(runBucket, r.jid, bind.Dict(r.record), time.Now().Add(resumable))
	r.Store.Post(g)
	return nil
}

// close forgets a run that has reached its end.
func (r *run) close() {
	g := new(journal.Group)
	g.Delete(runBucket, r.jid)
	for _, key := range r.ledger.keys {
		g.Delete(ledgerBucket, key)
	}
	r.Store.Post(g)
}

func (s *Service) readRecord(jid string) (rec record, found bool, err error) {
	stored, err := s.Store.Get(runBucket, jid)
	if stored == nil || err != nil {
		return rec, false, err
	}
	if err := bind.Into(stored, &rec); err != nil || rec.Version != recordVersion {
		return rec, false, fmt.Errorf("the record of orchestration %s is of a format that this version cannot read", jid)
	}
	return rec, true, nil
}
