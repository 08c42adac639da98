package wheel

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/keyring"
	"brine/internal/pki"
	"brine/internal/value"
)

// selector is a glob, a list of globs, or a mapping from state to exact ids.
type selector struct {
	globs string
	exact *value.Dict
}

func (s *selector) UnmarshalValue(v any) error {
	switch v := v.(type) {
	case *value.Dict:
		s.exact = v
	case *value.List:
		s.globs = strings.Join(v.Strings(), ",")
	case string, int64:
		s.globs = value.Str(v)
	default:
		return bind.Mismatch("a glob, a list or a mapping", v)
	}
	return nil
}

// find returns the selected keys that are in these states. With anywhere set, an id named under one state is found under any.
func (s selector) find(keys keyring.Ring, states []pki.State, anywhere bool) ([]keyring.Group, error) {
	if s.exact == nil {
		groups, err := keys.Find(s.globs, states)
		return keyring.WithKeys(groups), err
	}
	var groups []keyring.Group
	for _, state := range states {
		var ids []string
		for named := range s.exact.Named() {
			if anywhere || named == string(state) {
				ids = append(ids, s.exact.List(named).Strings()...)
			}
		}
		slices.Sort(ids)
		ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return !keys.Has(state, id) })
		groups = append(groups, keyring.Group{State: state, IDs: ids})
	}
	return keyring.WithKeys(groups), nil
}

type matchArgs struct {
	Match selector `salt:"match,required" doc:"A glob on ids, or several."`
}

type listArgs struct {
	Match string `salt:"match,required"`
}

func (m *Module) list(_ context.Context, _ fn.Call, a listArgs) (*value.Dict, error) {
	groups, err := m.Keys.Find("*", keyring.StatesNamed(a.Match))
	listing := keyring.Listing(groups)
	if err != nil || !strings.HasPrefix(a.Match, "all") {
		return listing, err
	}
	local, err := m.Keys.Local("*")
	listing.Set("local", value.ListFrom(local))
	return listing, err
}

func (m *Module) listAll(ctx context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	return m.list(ctx, call, listArgs{"all"})
}

func (m *Module) globMatch(_ context.Context, _ fn.Call, a matchArgs) (*value.Dict, error) {
	groups, err := a.Match.find(m.Keys, keyring.AllStates(), true)
	return keyring.Listing(groups), err
}

func (m *Module) texts(_ context.Context, _ fn.Call, a matchArgs) (*value.Dict, error) {
	return m.Keys.Texts(a.Match.globs)
}

type acceptArgs struct {
	Match    selector `salt:"match,required"`
	Rejected bool     `salt:"include_rejected"`
	Denied   bool     `salt:"include_denied"`
}

func (m *Module) accept(ctx context.Context, call fn.Call, a acceptArgs) (*value.Dict, error) {
	return m.change(ctx, call, "accept", a.Match, sources(pki.Rejected, a.Rejected, a.Denied))
}

type rejectArgs struct {
	Match    selector `salt:"match,required"`
	Accepted bool     `salt:"include_accepted"`
	Denied   bool     `salt:"include_denied"`
}

func (m *Module) reject(ctx context.Context, call fn.Call, a rejectArgs) (*value.Dict, error) {
	return m.change(ctx, call, "reject", a.Match, sources(pki.Accepted, a.Accepted, a.Denied))
}

func (m *Module) delete(ctx context.Context, call fn.Call, a matchArgs) (*value.Dict, error) {
	return m.change(ctx, call, "delete", a.Match, keyring.AllStates())
}

func sources(opposite pki.State, withOpposite, withDenied bool) []pki.State {
	states := []pki.State{pki.Pending}
	if withOpposite {
		states = append(states, opposite)
	}
	if withDenied {
		states = append(states, pki.Denied)
	}
	return states
}

// change goes on past a key that fails, and returns where the selected keys stand afterwards.
func (m *Module) change(ctx context.Context, call fn.Call, act string, match selector, from []pki.State) (*value.Dict, error) {
	groups, unread := match.find(m.Keys, from, false)
	changed, revoked, failures := m.Keys.Apply(act, groups)
	untold := m.KeysChanged(ctx, client.KeyChange{Act: act, IDs: changed, Rotate: revoked}, journal.Cause{JID: call.JID})
	if err := errors.Join(append(failures, unread, untold)...); err != nil {
		return nil, err
	}
	return m.globMatch(ctx, call, matchArgs{match})
}

type hashArgs struct {
	HashType string `salt:"hash_type"`
}

type fingerArgs struct {
	Match    selector `salt:"match,required"`
	HashType string   `salt:"hash_type"`
}

func (m *Module) finger(_ context.Context, _ fn.Call, a fingerArgs) (*value.Dict, error) {
	return m.Keys.Fingerprints(a.Match.globs, cmp.Or(a.HashType, m.Config.HashType))
}

func (m *Module) fingerMaster(_ context.Context, _ fn.Call, a hashArgs) (*value.Dict, error) {
	all, err := m.Keys.Fingerprints("master.pub", cmp.Or(a.HashType, m.Config.HashType))
	return value.DictOf("local", all.Dict("local").Copy()), err
}

func (m *Module) masterKey(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	text, err := os.ReadFile(filepath.Join(m.Keys.Path(), "master.pub"))
	return value.DictOf("local", value.DictOf(m.Config.ID+".pub", string(text))), err
}

type genArgs struct {
	ID      string `salt:"id_"`
	KeySize int    `salt:"keysize" default:"2048"`
}

func (m *Module) gen(_ context.Context, _ fn.Call, a genArgs) (*value.Dict, error) {
	const largest = 16384
	if a.KeySize > largest {
		return nil, fn.Invalidf("keysize can be %d at most", largest)
	}
	pair, err := pki.Generate(a.KeySize)
	if err != nil {
		return nil, err
	}
	private, err := pair.PrivatePEM("")
	return value.DictOf("priv", private, "pub", pair.Public+"\n"), err
}

type genAcceptArgs struct {
	ID      string `salt:"id_,required"`
	KeySize int    `salt:"keysize" default:"2048"`
	Force   bool   `salt:"force" doc:"Replace a key that the minion already has."`
}

func (m *Module) genAccept(ctx context.Context, call fn.Call, a genAcceptArgs) (*value.Dict, error) {
	if err := pki.CheckNewID(a.ID); err != nil {
		return nil, err
	}
	held := slices.DeleteFunc([]pki.State{pki.Accepted, pki.Pending, pki.Rejected}, func(state pki.State) bool { return !m.Keys.Has(state, a.ID) })
	if len(held) > 0 && !a.Force {
		return value.NewDict(0), nil
	}
	pair, err := m.gen(ctx, call, genArgs{KeySize: a.KeySize})
	for _, state := range held {
		if err == nil {
			err = m.Keys.Delete(state, a.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := m.Keys.Write(pki.Accepted, a.ID, pair.Text("pub")); err != nil {
		return nil, err
	}
	change := client.KeyChange{Act: "accept", IDs: []string{a.ID}, Rotate: slices.Contains(held, pki.Accepted)}
	return pair, m.KeysChanged(ctx, change, journal.Cause{JID: call.JID})
}
