// Package state holds state.*: the functions that render, show and run states.
package state

import (
	"context"
	"errors"
	"strings"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/top"
	"brine/internal/value"
)

// Master is what a state run needs from its master.
type Master interface {
	Request(ctx context.Context, cmd string, load *value.Dict) (any, error)
	Fire(ctx context.Context, call fn.Call, tag string, data any) error
}

// Module is the state module.
type Module struct {
	Engine   *state.Engine
	Tree     top.Tree
	Gate     *state.Gate
	Controls state.Controls
	// Master is nil on a masterless minion.
	Master Master
	// Pillar compiles a fresh pillar, and Grains collects fresh grains.
	Pillar func(ctx context.Context, call fn.Call, saltenv, pillarenv string, override *value.Dict) (*value.Dict, error)
	Grains func(ctx context.Context) (*value.Dict, error)
	// Sync fetches the site's programs of some kinds, and reports whether any changed. It may be nil.
	Sync func(ctx context.Context, call fn.Call, envs, kinds []string) (bool, error)
	// Steps returns the salt.* states of a masterless orchestration.
	Steps func() []state.Func
}

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("state.apply", "Apply SLS files, or the highstate if none is named.", listProblems(m.apply)),
		fn.Def("state.test", "Show what state.apply would change.", listProblems(m.test)),
		fn.Def("state.highstate", "Apply what the top file assigns.", listProblems(m.highstate)),
		fn.Def("state.top", "Apply what another top file assigns.", listProblems(m.top)),
		fn.Def("state.sls", "Apply SLS files.", listProblems(m.sls)),
		fn.Def("state.sls_id", "Apply one ID of SLS files, with what it requires.", listProblems(m.slsID)),
		fn.Def("state.single", "Apply one state function.", listProblems(m.single)),
		fn.Def("state.template", "Apply an SLS file on the minion.", listProblems(needPillar(m.template))),
		fn.Def("state.template_str", "Apply the text of an SLS file.", listProblems(m.templateStr)),
	}
	for i := range funcs {
		funcs[i] = funcs[i].PrintedBy("highstate")
	}
	return append(append(funcs, m.requestFuncs()...),
		fn.Def("state.high", "Apply high data.", listProblems(m.high)),
		fn.Def("state.low", "Apply one chunk of low data.", listProblems(m.low)),
		fn.Def("state.orchestrate", "Run an orchestration on a masterless minion.", m.orchestrate),
		fn.Def("state.show_sls", "Return the high data of SLS files.", listProblems(needPillar(m.showSLS))),
		fn.Def("state.show_low_sls", "Return the chunks of SLS files, in running order.", listProblems(needPillar(m.showLowSLS))),
		fn.Def("state.show_highstate", "Return the high data of the highstate.", listProblems(needPillar(m.showHighstate))),
		fn.Def("state.show_lowstate", "Return the chunks of the highstate, in running order.", listProblems(needPillar(m.showLowstate))),
		fn.Def("state.show_states", "List the SLS files of the highstate, in running order.", listProblems(needPillar(m.showStates))),
		fn.Def("state.show_top", "Return what the top file assigns to this minion.", listProblems(needPillar(m.showTop))),
		fn.Def("state.show_state_usage", "Say which SLS files the top file assigns and which not.", listProblems(m.showUsage)),
		fn.Def("state.sls_exists", "Report whether SLS files exist and render.", m.slsExists),
		fn.Def("state.id_exists", "Report whether SLS files hold all of the IDs.", m.idExists),
		fn.Def("state.running", "Describe the state run under way, if there is one.", m.running),
		fn.Def("state.disable", "Forbid SLS files, state functions or the highstate.", m.disable),
		fn.Def("state.enable", "Undo state.disable.", m.enable),
		fn.Def("state.list_disabled", "List what state.disable forbids.", listDisabled),
		fn.Def("state.soft_kill", "End a run before a state, or before its next one.", m.softKill),
		fn.Def("state.pause", "Hold a run before a state, or before its next one.", m.pause),
		fn.Def("state.resume", "Let a paused run go on.", m.resume),
		fn.Def("state.get_pauses", "Return the pauses and soft kills in force, by job.", m.pauses),
		fn.Def("state.clear_cache", "Return an empty list: Brine caches no compiled states.", clearCache),
	)
}

// The return codes of state functions.
const (
	compileFailed = 1
	stateFailed   = 2
	pillarFailed  = 5
)

// pillarProblems are the messages of a pillar that did not compile.
type pillarProblems struct {
	state.Problems
}

// listProblems makes a function answer as Salt's do when nothing could run: with a list of messages.
func listProblems[A, R any](f func(context.Context, fn.Call, A) (R, error)) func(context.Context, fn.Call, A) (any, error) {
	return func(ctx context.Context, call fn.Call, a A) (any, error) {
		returned, err := f(ctx, call, a)
		if result, ok := AsResult(err); ok {
			return result, nil
		}
		return returned, err
	}
}

// needPillar makes a pillar that did not compile an error of the call, as it is in Salt's functions that only show states.
func needPillar[A, R any](f func(context.Context, fn.Call, A) (R, error)) func(context.Context, fn.Call, A) (R, error) {
	return func(ctx context.Context, call fn.Call, a A) (R, error) {
		returned, err := f(ctx, call, a)
		if broken, ok := errors.AsType[pillarProblems](err); ok {
			err = errors.New("Pillar failed to render. Additional info follows:\n\n- " + strings.Join(broken.Problems[1:], "\n- "))
		}
		return returned, err
	}
}

// AsResult turns an error that kept a run from starting into Salt's list of messages, if it is of that kind.
func AsResult(err error) (fn.Result, bool) {
	if broken, ok := errors.AsType[pillarProblems](err); ok {
		return fn.Result{Value: value.ListFrom(broken.Problems), Retcode: pillarFailed}, true
	}
	if problems, ok := errors.AsType[state.Problems](err); ok {
		return fn.Result{Value: value.ListFrom(problems), Retcode: compileFailed}, true
	}
	if busy, ok := errors.AsType[*state.BusyError](err); ok {
		return fn.Result{Value: value.ListOf(busy.Error()), Retcode: compileFailed}, true
	}
	return fn.Result{}, false
}

func clearCache(context.Context, fn.Call, fn.None) ([]string, error) { return nil, nil }
