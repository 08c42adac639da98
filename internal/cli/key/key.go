// Package key is the salt-key command. It works on the key directory, with or without a master.
package key

import (
	"context"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"brine/internal/cli"
	"brine/internal/cli/remote"
	"brine/internal/daemon"
	"brine/internal/keyring"
	"brine/internal/pki"
)

type command struct {
	*cli.Command
	remote.Session
	ring keyring.Ring

	list                                   string
	includeAll, accepted, rejected, denied bool
	quiet, yes, preserveMinions            bool
	generation                             generation
}

// Command returns the salt-key command.
func Command() *cobra.Command {
	k := new(command)
	k.Command = cli.New("salt-key [options]", "List, accept, reject and delete the keys of minions.", k.run)
	flags := k.Flags()
	flags.StringVarP(&k.list, "list", "l", "", "List the keys of a `state`: accepted, unaccepted, rejected, denied or all")
	flags.BoolP("list-all", "L", false, "List all keys (the default)")
	for _, action := range k.actions() {
		letter := action.name[:1]
		flags.StringP(action.name, letter, "", action.usage+" the keys that match these `globs`, with commas between")
		flags.BoolP(action.name+"-all", strings.ToUpper(letter), false, action.usage+" all "+action.all)
	}
	flags.BoolVar(&k.includeAll, "include-all", false, "Also accept rejected keys, or reject accepted ones")
	flags.BoolVar(&k.accepted, "include-accepted", false, "Also reject accepted keys")
	flags.BoolVar(&k.rejected, "include-rejected", false, "Also accept rejected keys")
	flags.BoolVar(&k.denied, "include-denied", false, "Also accept or reject denied keys")
	flags.BoolVarP(&k.yes, "yes", "y", false, "Do not ask before a change")
	flags.BoolVarP(&k.quiet, "quiet", "q", false, "Do not report changes")
	k.Switch(new(true), "rotate-aes-key", "Whether a deletion or rejection replaces the key that Python minions share")
	k.Switch(&k.preserveMinions, "preserve-minions", "Whether to keep the cached grains and pillar of deleted minions")
	flags.StringP("user", "u", "", "The master's `user`, if not the configured one")
	k.Overrides("rotate-aes-key", "rotate_aes_key", "user", "user")
	k.Completes("list", "accepted", "unaccepted", "rejected", "denied", "all")
	k.generation.addFlags(k.Command)
	k.AddOutputFlags()
	for _, name := range []string{"auth", "username", "password"} {
		k.Refuse(name, "", "external authentication in salt-key, which works on the key directory,")
	}
	return k.Command.Command
}

// action is something done to the keys that match globs.
type action struct {
	name, usage, all string
	do               func(ctx context.Context, globs string) error
}

// actions are in the order in which Salt picks one when several are given.
func (k *command) actions() []action {
	return []action{
		{"print", "Print", "public keys", k.printKeys},
		{"accept", "Accept", "unaccepted keys", k.accept},
		{"reject", "Reject", "unaccepted keys", k.reject},
		{"delete", "Delete", "keys", k.delete},
		{"finger", "Print the fingerprints of", "keys", k.printFingerprints},
	}
}

func (k *command) flag(name string) string { return k.Flags().Lookup(name).Value.String() }

func (k *command) run(_ *cli.Command, args []string) error {
	// "-D web1" and "-A web1" would act on every key, and "-d a b" on one of two.
	if len(args) > 0 {
		if k.flag("delete-all") == "true" {
			return cli.Exit{Code: cli.ExitFailure, Message: "Delete all takes no arguments. Use -d to delete specified keys"}
		}
		return cli.Usagef("unexpected argument %q: quote globs, and put commas between several", args[0])
	}
	return remote.Open(k.Command, func(ctx context.Context, session remote.Session) error {
		signal.Reset() // Ctrl-C must end a prompt
		k.Session, k.ring = session, keyring.Ring{Dir: pki.NewDir(session.Config.PKIDir)}
		if k.generation.name != "" {
			return k.generateKeys()
		}
		// What root would create in the key directory, the master could not read.
		if err := daemon.Become(ctx, daemon.Options{Name: k.Name(), User: k.Config.User, LockDir: k.Config.PKIDir}); err != nil {
			return err
		}
		switch {
		case k.generation.signature:
			return k.generateSignature()
		case k.list != "":
			return k.listKeys(k.list)
		case k.flag("list-all") == "true":
			return k.listKeys("all")
		}
		for _, action := range k.actions() {
			if k.Flags().Changed(action.name) {
				return action.do(ctx, k.flag(action.name))
			}
			if k.flag(action.name+"-all") == "true" {
				return action.do(ctx, "*")
			}
		}
		return k.listKeys("all")
	})
}
