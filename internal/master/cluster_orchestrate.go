package master

import (
	"context"
	"errors"
	"fmt"
	"time"

	"brine/internal/cluster"
	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/orchestrate"
	"brine/internal/value"
)

// resumeBucket holds, for each orchestration that has been resumed, the run that last did so.
const resumeBucket = "cluster_resumes"

const steerQuestion cluster.Question[orchestrate.Steering, bool] = "steer"

// otherOwner returns the other member that has a run under way, if there is one.
func (s *membership) otherOwner(jid string) (owner cluster.Peer, found bool, err error) {
	term, _, err := s.runs.OwnerOf(jid)
	owner, found = s.member.View().Find(term)
	return owner, found && term != s.member.Self().Term, err
}

// Free implements orchestrate.Others.
func (s *membership) Free(jid string) error {
	owner, found, err := s.otherOwner(jid)
	if found {
		return fmt.Errorf("run %s is under way on %s", jid, owner.Name)
	}
	return err
}

// Steer implements orchestrate.Others.
func (s *membership) Steer(ctx context.Context, to orchestrate.Steering) (running bool, err error) {
	owner, found, err := s.otherOwner(to.JID)
	if !found {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return steerQuestion.Ask(ctx, s.member, owner, to)
}

// Claim implements orchestrate.Others.
func (s *membership) Claim(ctx context.Context, jid, by string) error {
	earlier, err := s.store.Get(resumeBucket, jid)
	if err = errors.Join(err, s.Free(jid), s.Free(value.Str(earlier))); err != nil {
		return err
	}
	g := &journal.Group{Guards: []journal.Row{unchanged(resumeBucket, jid, earlier)}}
	g.Put(resumeBucket, jid, by, time.Time{})
	if err = s.store.Commit(ctx, g); errors.Is(err, journal.ErrConflict) {
		return fmt.Errorf("another master is resuming %s", jid)
	}
	return err
}

// unchanged is the guard that a row is still as it was read.
func unchanged(bucket, key string, read any) journal.Row {
	guard := journal.Row{Bucket: bucket, Key: key}
	if read != nil {
		guard.Value = codec.Pack(read)
	}
	return guard
}
