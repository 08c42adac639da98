package key

import (
	"context"

	"brine/internal/cli"
	"brine/internal/keyring"
	"brine/internal/value"
)

func (k *command) show(keys *value.Dict, err error) error {
	if err == nil {
		k.Session.Print(keys, "key", 0)
	}
	return err
}

func (k *command) listKeys(which string) error {
	states := keyring.StatesNamed(which)
	if states == nil {
		return cli.Usagef("'%s' is not a valid argument to '--list'", which)
	}
	groups, err := k.ring.Find("*", states)
	return k.show(keyring.Listing(groups), err)
}

func (k *command) printKeys(_ context.Context, globs string) error {
	return k.show(k.ring.Texts(globs))
}

func (k *command) printFingerprints(_ context.Context, globs string) error {
	return k.show(k.ring.Fingerprints(globs, k.Config.HashType))
}
