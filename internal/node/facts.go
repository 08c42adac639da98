package node

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	coregrains "brine/internal/host/grains"
	"brine/internal/pattern"
	"brine/internal/value"
)

// facts are frozen, and replaced whole when they change.
type facts struct {
	mu                   sync.RWMutex
	grains, pillar, opts *value.Dict
	watchers             []func(context.Context, Change)
	// refreshing keeps a slow, older refresh from replacing a newer one.
	refreshingGrains, refreshingPillar sync.Mutex
	editingGrains                      sync.Mutex
	// collectedStatic is the grains file as the grains last took it in, as text.
	collectedStatic atomic.Value
}

// Change says which facts were replaced.
type Change struct {
	Grains, Pillar bool
}

// OnFacts has watcher called after each change, before the call that caused it returns.
func (n *Node) OnFacts(watcher func(context.Context, Change)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers = append(n.watchers, watcher)
}

// Grains returns the current grains, frozen.
func (n *Node) Grains() *value.Dict { return n.NewCall("", "").Grains }

// Pillar returns the current pillar, frozen.
func (n *Node) Pillar() *value.Dict { return n.NewCall("", "").Pillar }

// NewCall returns the Call of a new job.
func (n *Node) NewCall(jid, user string) fn.Call {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return fn.Call{JID: jid, User: user, Grains: n.grains, Pillar: n.pillar, Opts: n.opts, Memo: new(fn.Memo)}
}

// Load collects the grains and then the pillar.
func (n *Node) Load(ctx context.Context) error {
	if err := n.RefreshGrains(ctx); err != nil {
		return err
	}
	return n.RefreshPillar(ctx)
}

// RefreshGrains collects the grains again, static ones included.
func (n *Node) RefreshGrains(ctx context.Context) error {
	n.refreshingGrains.Lock()
	grains, err := n.collectGrains(ctx)
	if err == nil {
		n.replace(&n.grains, grains)
	}
	n.refreshingGrains.Unlock()
	if err == nil {
		n.announce(ctx, Change{Grains: true})
	}
	return err
}

// RefreshPillar compiles the pillar again. If that cannot be done, the old one stays.
func (n *Node) RefreshPillar(ctx context.Context) error {
	n.refreshingPillar.Lock()
	pillar, err := n.CompilePillar(ctx, n.NewCall("", ""), PillarRequest{})
	if err == nil {
		n.replace(&n.pillar, pillar)
	}
	n.refreshingPillar.Unlock()
	if err == nil {
		n.announce(ctx, Change{Pillar: true})
	}
	return err
}

// SetGrains replaces the grains with ones that are known already, such as a running daemon's.
func (n *Node) SetGrains(ctx context.Context, grains *value.Dict) {
	n.replace(&n.grains, grains)
	n.announce(ctx, Change{Grains: true})
}

// SetPillar is SetGrains for the pillar.
func (n *Node) SetPillar(ctx context.Context, pillar *value.Dict) {
	n.replace(&n.pillar, pillar)
	n.announce(ctx, Change{Pillar: true})
}

// SetOpts replaces what config.get and templates see, after the configuration was read again.
func (n *Node) SetOpts(opts *value.Dict) { n.replace(&n.opts, opts) }

func (n *Node) replace(fact **value.Dict, with *value.Dict) {
	value.Freeze(with)
	n.mu.Lock()
	defer n.mu.Unlock()
	*fact = with
}

func (n *Node) announce(ctx context.Context, change Change) {
	n.mu.RLock()
	watchers := slices.Clone(n.watchers)
	n.mu.RUnlock()
	for _, watcher := range watchers {
		watcher(ctx, change)
	}
}

// GrainsFile is the path of the static grains.
func (n *Node) GrainsFile() string { return filepath.Join(n.Config.Dir, "grains") }

// EditGrains holds off other jobs and other processes until done, and takes up what they have saved.
func (n *Node) EditGrains(ctx context.Context) (done func(), err error) {
	n.editingGrains.Lock()
	unlock, err := atomicfile.LockDir(filepath.Join(n.Config.CacheDir, "grains.lock"))
	if err != nil {
		n.Log.Warn("Another command may be editing the grains at the same time", "err", err)
		unlock = func() {}
	}
	done = func() {
		unlock()
		n.editingGrains.Unlock()
	}
	// The edit itself reports a file that cannot be read.
	if static, err := config.ReadMapping(n.GrainsFile()); err != nil || value.Repr(static) == n.collectedStatic.Load() {
		return done, nil
	}
	if err := n.RefreshGrains(ctx); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// GrainsEdited takes up a change of the grains file. Pillar may be targeted by grain, so it can follow.
func (n *Node) GrainsEdited(ctx context.Context, refreshPillar bool) error {
	if err := n.RefreshGrains(ctx); err != nil || !refreshPillar {
		return err
	}
	if err := n.RefreshPillar(ctx); err != nil {
		n.Log.Warn("The grain is saved, but the pillar is not refreshed", "err", err)
	}
	return nil
}

// collectGrains lays over the core grains those of the site's programs, of the grains file and of the grains option.
func (n *Node) collectGrains(ctx context.Context) (*value.Dict, error) {
	static, err := config.ReadMapping(n.GrainsFile())
	if err != nil {
		return nil, fmt.Errorf("static grains: %w", err)
	}
	configured, asRead := n.Config.Grains, value.Repr(static)
	if refreshing := n.Grains() != nil; refreshing && n.Config.Opts.Text("__role") == "minion" {
		fresh, err := n.Config.Reload()
		if err != nil {
			return nil, err
		}
		configured = fresh.Grains
	}
	grains := coregrains.Collect(ctx, coregrains.Options{
		ID: n.Config.ID, Master: n.Config.Opts.Get("master"), AppendDomain: n.Config.AppendDomain, FQDNs: n.Config.FQDNsGrain,
	})
	n.Site.Load()
	layers := append(n.Site.Grains(ctx, grains), static)
	for _, collected := range append([]*value.Dict{grains}, layers...) {
		for name := range collected.Named() {
			if slices.ContainsFunc(n.Config.GrainsBlacklist, func(entry string) bool { return pattern.MatchLoosely(entry, name) }) {
				collected.Delete(name)
			}
		}
	}
	for _, layer := range append(layers, configured) {
		if n.Config.GrainsDeepMerge {
			value.DeepUpdate(grains, layer, false)
		} else {
			grains.Update(layer)
		}
	}
	n.collectedStatic.Store(asRead)
	return grains, nil
}
