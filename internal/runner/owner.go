package runner

import (
	"context"
	"errors"
	"time"

	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/value"
)

// In a cluster, a row of runningBucket also holds the term of the master that
// has the run, and whether that master has offered it to the others.
const (
	ownerKey   = "owner"
	offeredKey = "offered"
)

// own records that this master has a run.
func (s *Service) own(g *journal.Group, run *Run) {
	row := run.summary
	if s.Owner != 0 {
		row = row.Copy()
		row.Update(value.DictOf(ownerKey, s.Owner, offeredKey, run.Offered))
	}
	if g.Put(runningBucket, run.Tag, row, time.Time{}); run.Offered {
		run.Offer = g.Rows[len(g.Rows)-1].Value
	}
}

func disown(row *value.Dict) {
	row.Delete(ownerKey)
	row.Delete(offeredKey)
}

// Claim makes an offered run this master's to Start. The error is journal.ErrConflict if another was first.
func (s *Service) Claim(ctx context.Context, run *Run, offer []byte) error {
	g := &journal.Group{Guards: []journal.Row{{Bucket: runningBucket, Key: run.Tag, Value: offer}}}
	s.own(g, run)
	return s.opts.Store.Commit(ctx, g)
}

// OwnerOf returns the term of the master that has a run under way, and whether any has.
func (s *Service) OwnerOf(jid string) (owner int64, running bool, err error) {
	for _, prefix := range []string{"salt/run/", "salt/wheel/"} {
		stored, getErr := s.opts.Store.Get(runningBucket, prefix+jid)
		if summary, found := stored.(*value.Dict); found {
			return summary.Int(ownerKey), true, nil
		}
		err = errors.Join(err, getErr)
	}
	return 0, false, err
}

// elsewhere returns the runs that other masters have under way, as far as they can be read.
func (s *Service) elsewhere() (runs []*Run) {
	if s.Owner == 0 {
		return nil
	}
	for row := range s.opts.Store.Rows(journal.Range{Bucket: runningBucket}) {
		summary, _ := row.Value.(*value.Dict)
		if stored, _ := s.opts.Store.Job(summary.Text("jid")); stored != nil && summary.Int(ownerKey) != s.Owner {
			disown(summary)
			runs = append(runs, &Run{Spec: Spec{JID: stored.JID}, Tag: row.Key, summary: summary, load: stored.Load})
		}
	}
	return runs
}

func (s *Service) callFunction(ctx context.Context, call fn.Call, run *Run) (fn.Result, error) {
	if s.Forward != nil {
		if result, forwarded, err := s.Forward(ctx, run); forwarded {
			return result, err
		}
	}
	return run.function.Call(ctx, call, run.Args, run.Kwargs)
}
