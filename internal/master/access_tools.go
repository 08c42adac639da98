package master

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/host/atomicfile"
	"brine/internal/host/user"
	"brine/internal/journal"
	"brine/internal/value"
)

// Python's clients look at files before and after they send a clear command.

// jobMarkBucket lists the directories that leaveJobMark made, by the time of their making.
const jobMarkBucket = "job marks"

// signsOfLife are the files without which they say that the master is down. They never open them.
func (m *Master) signsOfLife() []string {
	return []string{filepath.Join(m.cfg.SockDir, "publish_pull.ipc"), filepath.Join(m.cfg.SockDir, "workers.ipc")}
}

func (m *Master) inviteTools() error {
	for _, path := range m.signsOfLife() {
		_ = os.Remove(path) // a Python master leaves sockets here
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}
	// A key that has stayed private is kept, because running tools have read it.
	path := filepath.Join(m.cfg.CacheDir, "."+user.Name(context.Background(), os.Geteuid())+"_key")
	const shortestKey = 26
	if info, err := os.Lstat(path); err == nil && info.Mode()&(fs.ModeType|0o077) == 0 && info.Size() >= shortestKey {
		key, err := os.ReadFile(path)
		m.rootKey = string(key)
		return err
	}
	m.rootKey = rand.Text()
	private := uint32(0o600)
	return atomicfile.Write(path, []byte(m.rootKey), atomicfile.Options{Perm: 0o600, Mode: &private, NoFollow: true, NoSync: true})
}

func (m *Master) dismissTools() {
	for _, path := range m.signsOfLife() {
		_ = os.Remove(path)
	}
}

// leaveJobMark writes the file in Python's job cache without which its client stops waiting.
// That is read once, so marks of more than a few minutes ago are removed.
func (m *Master) leaveJobMark(jid string) error {
	const markAge = 10 * time.Minute
	stampOf := func(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }
	hash, err := fileserver.NewHash(m.cfg.HashType)
	if err != nil {
		return err
	}
	hash.Write([]byte(jid))
	sum := hex.EncodeToString(hash.Sum(nil))
	dir := filepath.Join(m.cfg.CacheDir, "jobs", sum[:2], sum[2:])
	g, bucket := &journal.Group{}, jobMarkBucket
	if m.shared != nil {
		bucket += " of " + m.shared.member.Self().Name
	}
	defer m.store.Defer(g)
	g.Put(bucket, stampOf(time.Now()), dir, time.Time{})
	for row, err := range m.store.Rows(journal.Range{Bucket: bucket, To: stampOf(time.Now().Add(-markAge))}) {
		if err != nil {
			return err
		}
		old := value.Str(row.Value)
		_ = errors.Join(os.Remove(filepath.Join(old, ".load.p")), os.Remove(old)) // another request may have been first
		g.Delete(bucket, row.Key)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".load.p"), codec.Pack(value.DictOf("jid", jid)), 0o600)
}
