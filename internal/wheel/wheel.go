// Package wheel holds the functions that administer the master: its keys and its configuration.
package wheel

import (
	"context"
	"sync"

	"brine/internal/client"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/keyring"
)

// Module holds the wheel functions.
type Module struct {
	Config *config.Master
	Keys   keyring.Ring
	// KeysChanged has the master act on a change of keys and announce it.
	KeysChanged func(context.Context, client.KeyChange, journal.Cause) error
	// Present lists the connected minions.
	Present func() ([]string, error)

	// editing keeps one change of the configuration from undoing another.
	editing sync.Mutex
}

// Funcs lists the wheel functions.
func (m *Module) Funcs() []fn.Func {
	globMatch := fn.Def("key.glob_match", "List the keys that match, by state.", m.globMatch)
	texts := fn.Def("key.print", "Return the text of the matching keys.", m.texts)
	return []fn.Func{
		fn.Def("key.list", "List the keys in one state: accepted, pre, rejected, denied or all.", m.list),
		fn.Def("key.list_all", "List all keys, by state.", m.listAll),
		globMatch, globMatch.Alias("key.name_match"),
		texts, texts.Alias("key.key_str"),
		fn.Def("key.accept", "Accept the matching pending keys.", m.accept),
		fn.Def("key.accept_dict", "Accept the keys in a mapping from state to ids.", m.accept),
		fn.Def("key.reject", "Reject the matching pending keys.", m.reject),
		fn.Def("key.reject_dict", "Reject the keys in a mapping from state to ids.", m.reject),
		fn.Def("key.delete", "Delete the matching keys.", m.delete),
		fn.Def("key.delete_dict", "Delete the keys in a mapping from state to ids.", m.delete),
		fn.Def("key.finger", "Return the fingerprints of the matching keys.", m.finger),
		fn.Def("key.finger_master", "Return the fingerprint of the master's key.", m.fingerMaster),
		fn.Def("key.master_key_str", "Return the master's public key.", m.masterKey),
		fn.Def("key.gen", "Return a new key pair, and keep no copy.", m.gen),
		fn.Def("key.gen_accept", "Return a new key pair, and accept its public key for a minion.", m.genAccept),
		fn.Def("minions.connected", "List the connected minions.", func(context.Context, fn.Call, fn.None) ([]string, error) { return m.Present() }),
		fn.Def("config.values", "Return the master's options as its files give them now, with secrets masked.", m.values),
		fn.Def("config.apply", "Set one option in the master's main file.", m.apply),
		fn.Def("config.update_config", "Write a file in master.d.", m.updateConfig),
	}
}
