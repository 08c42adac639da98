package master

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"brine/internal/client"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

// keysChanged acts on a change that has been made in the key directory, and announces it.
func (m *Master) keysChanged(ctx context.Context, change client.KeyChange, cause journal.Cause) error {
	if m.shared != nil {
		for _, id := range change.IDs {
			m.shared.mirror.Share(id)
		}
	}
	if change.Rotate && m.cfg.RotateAESKey {
		if err := m.rotate(); err != nil {
			return err
		}
	}
	g := &journal.Group{}
	const sharingASync = 128
	var forgetting errgroup.Group
	forgetting.SetLimit(sharingASync)
	for _, id := range change.IDs {
		data := value.DictOf("result", true, "act", change.Act, "id", id)
		if state, moved := map[string]pki.State{"accept": pki.Accepted, "reject": pki.Rejected}[change.Act]; moved {
			data.Set("act", change.Act+"ed")
			if pub, err := m.keys.Read(state, id); err == nil {
				data.Set("pub", pub)
			}
		}
		g.Fire(proto.TagKey, data, cause)
		if m.wire != nil {
			m.wire.IsConnected(id) // closes the connection of a key that is no longer accepted
			if !change.Rotate && !m.inventory.Accepted(id) {
				m.wire.Excuse(id)
			}
		}
		if change.Act != "accept" && !change.PreserveCache && !m.cfg.PreserveMinionCache && !m.inventory.Accepted(id) {
			forgetting.Go(func() error { return m.inventory.Forget(ctx, id) })
		}
	}
	if err := forgetting.Wait(); err != nil {
		return fmt.Errorf("clearing a minion's data: %w", err)
	}
	return m.store.Commit(ctx, g)
}

func (m *Master) rotate() error {
	if m.wire == nil {
		return pki.RequestRotation(m.cfg.CacheDir, m.cfg.ID)
	}
	if m.wire.Rotate(); m.shared != nil {
		m.shared.postNote(rotationNote, true)
	}
	return nil
}

// revoke deletes a minion's key at its own request.
func (m *Master) revoke(ctx context.Context, id string, load *value.Dict) (bool, error) {
	if !m.cfg.AllowKeyRevoke {
		m.log.Warn("A minion asked to revoke its key, but allow_minion_key_revoke is off", "minion", id)
		return false, nil
	}
	if err := m.keys.Delete(pki.Accepted, id); err != nil {
		return false, err
	}
	change := client.KeyChange{Act: "delete", IDs: []string{id}, Rotate: true, PreserveCache: value.Truth(load.Get("preserve_minion_cache"))}
	return true, m.keysChanged(context.WithoutCancel(ctx), change, journal.Cause{})
}
