package mine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/target"
	"brine/internal/value"
)

// localKey is where Salt keeps a masterless mine in the minion's data store.
const localKey = "mine_cache"

func (m *Module) readStore() (*value.Dict, error) {
	packed, err := os.ReadFile(m.LocalFile)
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(0), nil
	}
	if err != nil {
		return nil, err
	}
	content, err := codec.UnpackWire(packed)
	store, ok := content.(*value.Dict)
	if !ok {
		return nil, errors.Join(fmt.Errorf("%s is damaged", m.LocalFile), err)
	}
	return store, nil
}

func (m *Module) editLocal(edit func(*value.Dict) *value.Dict) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	store, err := m.readStore()
	if err != nil {
		return err
	}
	store.Set(localKey, edit(store.Dict(localKey).Copy()))
	if err := os.MkdirAll(filepath.Dir(m.LocalFile), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(m.LocalFile, codec.Pack(store), atomicfile.Options{Perm: 0o600})
}

func (m *Module) getLocal(call fn.Call, a getArgs) (*value.Dict, error) {
	found := value.NewDict(0)
	parsed, err := target.Parse(a.Target, a.TargetType, target.Options{Nodegroups: call.Opts.Dict("nodegroups")})
	if err != nil || a.ExcludeSelf || parsed.Match(target.Facts{ID: m.ID, Grains: call.Grains, Pillar: call.Pillar}) != target.Yes {
		return found, err
	}
	store, err := m.readStore()
	names := strings.Split(value.Str(a.Fun), ",")
	list, listed := a.Fun.(*value.List)
	if listed {
		names = list.Strings()
	}
	for _, name := range names {
		result, ok := store.Dict(localKey).Lookup(name)
		if restricted, _ := result.(*value.Dict); restricted.Has(aclMarker) {
			result = restricted.Get(aclData)
		}
		if ok && (listed || len(names) > 1) {
			found.Set(name, value.DictOf(m.ID, result))
		} else if ok {
			found.Set(m.ID, result)
		}
	}
	return found, err
}
