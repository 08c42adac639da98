package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/pki"
	"brine/internal/value"
)

// pythonCache is the cachedir of a Python master, or empty if none has left minion data there.
type pythonCache string

func findPythonCache(dir string) pythonCache {
	for _, name := range []string{"minions", string(Grains), string(Pillar), string(Mine)} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return pythonCache(dir)
		}
	}
	return ""
}

// read returns the newest data written after a time, in the layout of either release.
func (c pythonCache) read(s slot, after time.Time) (data *value.Dict) {
	if c == "" || pki.CheckID(s.id) != nil {
		return nil
	}
	if s.kind == Mine {
		data, after = readNewer(filepath.Join(string(c), "minions", s.id, "mine.p"), after)
	} else {
		data, after = readNewer(filepath.Join(string(c), "minions", s.id, "data.p"), after)
		data = data.Dict(string(s.kind))
	}
	if of3008, _ := readNewer(filepath.Join(string(c), string(s.kind), s.id+".p"), after); of3008 != nil {
		return of3008
	}
	return data
}

// Adopt returns the rows that bring into the store what only Python's files have, for masters that cannot read those.
func (v *Inventory) Adopt() ([]journal.Row, error) {
	if v.python == "" {
		return nil, nil
	}
	var g journal.Group
	ids, err := v.opts.Keys.List(pki.Accepted)
	for _, id := range ids {
		for _, kind := range []Kind{Grains, Pillar, Mine} {
			data, readErr := v.Get(kind, id)
			if err = errors.Join(err, readErr); data != nil {
				put(&g, slot{kind, id}, pack(data))
			}
		}
	}
	return g.Rows, err
}

// readNewer takes a file that cannot be read for an absent one: the minion sends its data again.
func readNewer(path string, after time.Time) (*value.Dict, time.Time) {
	info, err := os.Stat(path)
	if err != nil || !info.ModTime().After(after) {
		return nil, after
	}
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, after
	}
	decoded, _ := codec.UnpackWire(packed)
	data, _ := decoded.(*value.Dict)
	return data, info.ModTime()
}
