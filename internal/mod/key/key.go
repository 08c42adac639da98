// Package key shows the fingerprints of a minion's keys.
package key

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"brine/internal/fn"
	"brine/internal/pki"
)

// Module is key.*.
type Module struct {
	Dir, HashType string
}

// Funcs lists the functions.
func (m Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("key.finger", "Return the fingerprint of this minion's key.", m.finger("minion.pub")),
		fn.Def("key.finger_master", "Return the fingerprint of the master's key, as master_finger takes it.", m.finger("minion_master.pub")),
	}
}

type fingerArgs struct {
	HashType string `salt:"hash_type" doc:"The default is the option hash_type."`
}

func (m Module) finger(file string) func(context.Context, fn.Call, fingerArgs) (string, error) {
	return func(_ context.Context, _ fn.Call, a fingerArgs) (string, error) {
		text, err := os.ReadFile(filepath.Join(m.Dir, file))
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		return pki.Fingerprint(string(text), cmp.Or(a.HashType, m.HashType))
	}
}
