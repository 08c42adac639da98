package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"brine/internal/codec"
	"brine/internal/host/clock"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/value"
)

const (
	// keyBucket holds the text of each minion's key, under its state and id.
	keyBucket = "keys"
	// scanEvery is how soon a change that another program makes in the key directory is shared.
	scanEvery = 10 * time.Second
	// setAsideDir takes the keys that a master has at its start and the cluster has not.
	setAsideDir = "set_aside"
)

// Keys keeps a key directory and the cluster's keys alike. While the master is
// a member, changes go both ways. When it joins, the cluster's keys prevail.
type Keys struct {
	dir   *pki.Dir
	store *journal.Journal

	mu sync.Mutex
	// shared is each key as the cluster has it, or will once the unapplied rows of this master's are in.
	shared    map[keyName]keyFile
	unapplied map[keyName]int
}

type keyName struct {
	state pki.State
	id    string
}

func (n keyName) row() string { return string(n.state) + "/" + n.id }

func keyNameOf(row string) keyName {
	state, id, _ := strings.Cut(row, "/")
	return keyName{pki.State(state), id}
}

type keyFile struct {
	digest  [sha256.Size]byte
	version pki.Version
}

func textOf(stored any) string {
	text, _ := stored.(value.Bytes)
	return string(text)
}

// newKeys reads the cluster's keys from a store, and calls each unless it is nil.
func newKeys(dir *pki.Dir, store *journal.Journal, each func(keyName, string) error) (*Keys, error) {
	k := &Keys{dir: dir, store: store, shared: map[keyName]keyFile{}, unapplied: map[keyName]int{}}
	if err := dir.Create(); err != nil {
		return nil, err
	}
	for row, err := range store.Rows(journal.Range{Bucket: keyBucket}) {
		name, text := keyNameOf(row.Key), textOf(row.Value)
		if err == nil && each != nil {
			err = each(name, text)
		}
		if err != nil {
			return nil, err
		}
		k.note(name, text, pki.Version{})
	}
	return k, nil
}

// FirstKeys returns the rows that make a directory's keys those of a new cluster.
func FirstKeys(dir *pki.Dir, store *journal.Journal) (rows []journal.Row, err error) {
	k, err := newKeys(dir, store, nil)
	if err != nil {
		return nil, err
	}
	names, err := k.names()
	for _, name := range names {
		row, changed, readErr := k.change(name)
		if err = errors.Join(err, readErr); changed {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// MirrorKeys makes a directory hold the cluster's keys.
func MirrorKeys(dir *pki.Dir, store *journal.Journal, log *slog.Logger) (*Keys, error) {
	k, err := newKeys(dir, store, func(name keyName, text string) error {
		if found, _ := dir.Read(name.state, name.id); found == text {
			return nil
		}
		return dir.Mirror(name.state, name.id, text)
	})
	if err != nil {
		return nil, fmt.Errorf("writing the cluster's keys: %w", err)
	}
	names, err := k.names()
	names = slices.DeleteFunc(names, func(name keyName) bool { return k.shared[name] != keyFile{} })
	aside := filepath.Join(dir.Path(), setAsideDir)
	for _, name := range names {
		err = errors.Join(err, os.MkdirAll(filepath.Join(aside, string(name.state)), 0o700),
			os.Rename(filepath.Join(dir.Path(), name.row()), filepath.Join(aside, name.row())))
	}
	if len(names) > 0 {
		log.Warn("Keys that the cluster does not have were set aside", "count", len(names), "dir", aside)
	}
	return k, err
}

// names lists the keys that the directory or the cluster has.
func (k *Keys) names() ([]keyName, error) {
	var files []keyName
	for _, state := range pki.States() {
		ids, err := k.dir.List(state)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			files = append(files, keyName{state, id})
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	files = slices.DeleteFunc(files, func(name keyName) bool { return k.shared[name] != keyFile{} })
	return slices.AppendSeq(files, maps.Keys(k.shared)), nil
}

func (k *Keys) note(name keyName, text string, version pki.Version) {
	if text == "" {
		delete(k.shared, name)
	} else {
		k.shared[name] = keyFile{sha256.Sum256([]byte(text)), version}
	}
}

// change returns the row that shares a file, if the cluster has it otherwise.
func (k *Keys) change(name keyName) (row journal.Row, changed bool, err error) {
	before, version := k.shared[name], k.dir.Version(name.state, name.id)
	if version == before.version && (version != pki.Version{} || before == keyFile{}) {
		return row, false, nil
	}
	text, err := k.dir.Read(name.state, name.id)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return row, false, err
	}
	k.note(name, text, version)
	if row = (journal.Row{Bucket: keyBucket, Key: name.row()}); text != "" {
		row.Value = codec.Pack(value.Bytes(text))
	}
	return row, k.shared[name].digest != before.digest, nil
}

// Share queues what has changed in the directory for an id. A file that cannot be read is left to Watch.
func (k *Keys) Share(id string) {
	var names []keyName
	for _, state := range pki.States() {
		names = append(names, keyName{state, id})
	}
	_ = k.share(names...)
}

func (k *Keys) share(names ...keyName) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var g journal.Group
	for _, name := range names {
		row, changed, readErr := k.change(name)
		if err = errors.Join(err, readErr); changed {
			g.Rows = append(g.Rows, row)
			k.unapplied[name]++
		}
	}
	if len(g.Rows) > 0 {
		k.store.Post(&g)
	}
	return err
}

// Watch shares the changes that other programs make, until ctx ends.
func (k *Keys) Watch(ctx context.Context, log *slog.Logger) {
	for clock.Sleep(ctx, scanEvery) == nil {
		names, err := k.names()
		for i := 0; i < len(names) && ctx.Err() == nil; i++ {
			err = cmp.Or(k.share(names[i]), err)
		}
		if err != nil {
			log.Error("Some keys cannot be shared with the cluster", "err", err)
		}
	}
}

// Apply makes the directory follow a group's rows.
func (k *Keys) Apply(g *journal.Group, own bool) error {
	for _, row := range g.Rows {
		if row.Bucket != keyBucket {
			continue
		}
		if err := k.apply(keyNameOf(row.Key), row.Value, own); err != nil {
			return fmt.Errorf("writing the key %s: %w", row.Key, err)
		}
	}
	return nil
}

func (k *Keys) apply(name keyName, packed []byte, own bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if own {
		if k.unapplied[name]--; k.unapplied[name] <= 0 {
			delete(k.unapplied, name)
		}
		return nil
	}
	if k.unapplied[name] > 0 {
		return nil // this master's own row comes later in the log
	}
	stored, _ := codec.Unpack(packed) // no bytes are a deletion
	k.note(name, textOf(stored), pki.Version{})
	return k.dir.Mirror(name.state, name.id, textOf(stored))
}
