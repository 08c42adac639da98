package runner

import (
	"errors"

	"brine/internal/value"
)

// ownerKey is where a row of runningBucket names the term of the master that has the run.
const ownerKey = "owner"

func owned(summary *value.Dict, owner int64) *value.Dict {
	if owner != 0 {
		summary = summary.Copy()
		summary.Set(ownerKey, owner)
	}
	return summary
}

func asOwner(field any) int64 {
	owner, _ := field.(int64)
	return owner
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
