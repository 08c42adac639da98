package runner

import (
	"context"

	"brine/internal/fn"
	"brine/internal/inventory"
	"brine/internal/value"
)

func (m *Module) cacheFuncs() []fn.Func {
	return []fn.Func{
		fn.Def("cache.grains", "Return the cached grains of minions.", m.cached(inventory.Grains)),
		fn.Def("cache.pillar", "Return the cached pillar of minions.", m.cached(inventory.Pillar)),
		fn.Def("cache.mine", "Return the mine data of minions.", m.cached(inventory.Mine)),
		fn.Def("cache.clear_grains", "Clear the cached grains of minions.", m.clearer(inventory.Grains)),
		fn.Def("cache.clear_pillar", "Clear the cached pillar of minions.", m.clearer(inventory.Pillar)),
		fn.Def("cache.clear_mine", "Clear the mine data of minions.", m.clearer(inventory.Mine)),
		fn.Def("cache.clear_all", "Clear the cached grains, pillar and mine of minions.", m.clearer(inventory.Grains, inventory.Pillar, inventory.Mine)),
		fn.Def("cache.clear_mine_func", "Clear one function from the mine data of minions.", m.clearMineFunc),
		fn.Def("pillar.show_pillar_cache", "Return the cached pillar of minions.", m.showPillarCache),
		fn.Def("pillar.clear_pillar_cache", "Clear the cached pillar of minions.", m.clearPillarCache),
		fn.Def("mine.get", "Return mine data, whatever its allow_tgt.", m.mineGet),
		fn.Def("mine.update", "Have minions send their mine data.", m.mineUpdate),
	}
}

func (m *Module) cached(kind inventory.Kind) func(context.Context, fn.Call, target) (*value.Dict, error) {
	return func(_ context.Context, _ fn.Call, a target) (*value.Dict, error) {
		selected, err := m.Inventory.Select(a.query())
		all := value.NewDict(len(selected.Minions))
		for _, id := range selected.Minions {
			data, err := m.Inventory.Get(kind, id)
			if err != nil {
				return nil, err
			}
			all.Set(id, data.Copy())
		}
		return all, err
	}
}

// clearArgs has no default target: clearing is never meant for all by omission.
type clearArgs struct {
	Tgt     any    `salt:"tgt"`
	TgtType string `salt:"tgt_type" default:"glob"`
}

func (m *Module) clear(ctx context.Context, a clearArgs, change func(*value.Dict) *value.Dict, kinds ...inventory.Kind) (bool, error) {
	if a.Tgt == nil {
		return false, nil
	}
	selected, err := m.Inventory.Select(target(a).query())
	for _, id := range selected.Minions {
		for _, kind := range kinds {
			if err := m.Inventory.Change(ctx, kind, id, change); err != nil {
				return false, err
			}
		}
	}
	return err == nil, err
}

func (m *Module) clearer(kinds ...inventory.Kind) func(context.Context, fn.Call, clearArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a clearArgs) (bool, error) {
		return m.clear(ctx, a, func(*value.Dict) *value.Dict { return nil }, kinds...)
	}
}

type clearFuncArgs struct {
	clearArgs
	Function string `salt:"clear_mine_func_flag"`
}

func (m *Module) clearMineFunc(ctx context.Context, _ fn.Call, a clearFuncArgs) (bool, error) {
	return m.clear(ctx, a.clearArgs, func(old *value.Dict) *value.Dict {
		mine := old.Copy()
		mine.Delete(a.Function)
		return mine
	}, inventory.Mine)
}

type minionArgs struct {
	Minion    string `salt:"minion" default:"*"`
	Saltenv   string `salt:"saltenv" default:"base" doc:"Has no effect: one pillar is cached for each minion."`
	Pillarenv string `salt:"pillarenv" doc:"Has no effect."`
}

func (m *Module) showPillarCache(ctx context.Context, call fn.Call, a minionArgs) (*value.Dict, error) {
	all, err := m.cached(inventory.Pillar)(ctx, call, target{Tgt: a.Minion})
	for id := range all.Named() {
		if all.Dict(id).Len() == 0 {
			all.Delete(id)
		}
	}
	return all, err
}

func (m *Module) clearPillarCache(ctx context.Context, call fn.Call, a minionArgs) (bool, error) {
	return m.clearer(inventory.Pillar)(ctx, call, clearArgs{Tgt: a.Minion})
}

type mineGetArgs struct {
	Tgt     any    `salt:"tgt,required"`
	Fun     any    `salt:"fun,required"`
	TgtType string `salt:"tgt_type" default:"glob"`
}

func (m *Module) mineGet(_ context.Context, _ fn.Call, a mineGetArgs) (*value.Dict, error) {
	found, err := m.Inventory.MineGet(inventory.Query{Tgt: a.Tgt, TgtType: a.TgtType}, a.Fun, inventory.Reader{})
	return value.Clone(found), err
}

type mineUpdateArgs struct {
	Tgt       any    `salt:"tgt,required"`
	TgtType   string `salt:"tgt_type" default:"glob"`
	Clear     bool   `salt:"clear"`
	Functions any    `salt:"mine_functions"`
}

func (m *Module) mineUpdate(ctx context.Context, call fn.Call, a mineUpdateArgs) (*value.Dict, error) {
	kwarg := value.DictOf("clear", a.Clear, "mine_functions", a.Functions)
	return m.execute(ctx, call, executeArgs{Tgt: a.Tgt, TgtType: a.TgtType, Fun: "mine.update", Kwarg: kwarg})
}
