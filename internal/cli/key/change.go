package key

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/cli"
	"brine/internal/client"
	"brine/internal/keyring"
	"brine/internal/pki"
	"brine/internal/value"
)

// change is one of accept, reject and delete.
type change struct {
	act, done string
	from      []pki.State
}

// sources lists the states that an acceptance or rejection takes keys from.
func (k *command) sources(opposite pki.State, included bool) []pki.State {
	states := []pki.State{pki.Pending}
	if included || k.includeAll {
		states = append(states, opposite)
	}
	if k.denied {
		states = append(states, pki.Denied)
	}
	return states
}

func (k *command) accept(ctx context.Context, globs string) error {
	return k.carryOut(ctx, globs, change{"accept", "accepted", k.sources(pki.Rejected, k.rejected)})
}

func (k *command) reject(ctx context.Context, globs string) error {
	return k.carryOut(ctx, globs, change{"reject", "rejected", k.sources(pki.Accepted, k.accepted)})
}

func (k *command) delete(ctx context.Context, globs string) error {
	return k.carryOut(ctx, globs, change{"delete", "deleted", keyring.AllStates()})
}

func (k *command) carryOut(ctx context.Context, globs string, c change) error {
	groups, err := k.ring.Find(globs, c.from)
	if err != nil {
		return err
	}
	if groups = keyring.WithKeys(groups); len(groups) == 0 {
		k.Linef("The key glob '%s' does not match any %s keys.", globs, describe(c))
		return nil
	}
	if !k.quiet || !k.yes {
		k.Linef("The following keys are going to be %s:", c.done)
		k.Session.Print(keyring.Listing(groups), "key", 0)
	}
	if agreed, err := k.confirm(c); !agreed {
		return err
	}
	tell := k.Session.Master.KeysChanged
	if k.Config.Cluster != nil {
		tell = k.Session.Master.KeysShared
		if err := tell(ctx, client.KeyChange{Act: c.act}); err != nil {
			return fmt.Errorf("keys can be changed only on a master that serves its cluster: %w", err)
		}
	}
	report, failed := k.applyAll(groups, c)
	if len(report.IDs) > 0 {
		if err := tell(ctx, report); err != nil {
			return fmt.Errorf("the keys have changed, but the master could not be told: %w", err)
		}
	}
	if failed {
		return cli.ExitWith(cli.ExitFailure)
	}
	return nil
}

func (k *command) applyAll(groups []keyring.Group, c change) (report client.KeyChange, failed bool) {
	changed, revoked, failures := k.ring.Apply(c.act, groups)
	for _, failure := range failures {
		k.PrintErrln(k.Disarm(failure.Error()))
	}
	for _, id := range changed {
		if !k.quiet {
			k.Linef("Key for minion %s %s.", k.Disarm(id), c.done)
		}
	}
	return client.KeyChange{
		Act: c.act, IDs: changed, Rotate: revoked && k.Config.RotateAESKey,
		PreserveCache: k.preserveMinions || value.Truth(k.Config.Opts.Get("preserve_minion_cache")),
	}, len(failures) > 0
}

// describe names the states in which nothing matched, in Salt's words.
func describe(c change) string {
	if c.act == "delete" || len(c.from) == 1 {
		return "unaccepted"
	}
	names := []string{"unaccepted"}
	for _, state := range c.from[1:] {
		_, name, _ := strings.Cut(string(state), "_")
		names = append(names, cmp.Or(name, "accepted"))
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

func (k *command) confirm(c change) (bool, error) {
	if k.yes {
		return true, nil
	}
	choices, standard := "n/Y", "y"
	if c.act == "delete" {
		choices, standard = "N/y", "n"
	}
	if err := k.Flush(); err != nil {
		return false, err
	}
	if _, err := fmt.Fprintf(k.OutOrStdout(), "Proceed? [%s] ", choices); err != nil {
		return false, err
	}
	answer, err := bufio.NewReader(k.InOrStdin()).ReadString('\n')
	if err != nil && answer == "" {
		return false, errors.New("no answer, so nothing changed; pass -y to go ahead without one")
	}
	return strings.HasPrefix(strings.ToLower(cmp.Or(strings.TrimSpace(answer), standard)), "y"), nil
}
