package minion

import (
	"context"
	"slices"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/proto"
	"brine/internal/reaction"
	"brine/internal/value"
)

const (
	// reactionQueue events may wait for the minion's reactor.
	reactionQueue = 1 << 14
	// longestChain bounds the reactions that follow from one another through event.fire.
	longestChain = 10
	// chainsKept is how many recent calls are known as causes.
	chainsKept = 4096
)

// localReactor is Salt's reactor engine: it answers the events of the minion's own bus with caller calls.
type localReactor struct {
	*Minion
	rules *reaction.Index
	// depths holds the place in its chain of each call in recent, by jid.
	depths map[string]int
	recent []string
}

// newReactor returns the engine's service, which does nothing unless engines names it.
func (m *Minion) newReactor() (func(context.Context) error, error) {
	if !slices.Contains(m.cfg.Engines, "reactor") {
		return func(context.Context) error { return nil }, nil
	}
	rules, err := reaction.ParseRules(m.cfg.ReactorRules)
	if err != nil {
		return nil, err
	}
	r := &localReactor{Minion: m, rules: reaction.NewIndex(rules), depths: map[string]int{}}
	queue := m.bus.subscribe(reactionQueue)
	return func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case event, open := <-queue:
				if !open {
					m.log.Error("The reactor has fallen behind the minion's bus, and has missed events")
					queue = m.bus.subscribe(reactionQueue)
					continue
				}
				r.react(ctx, event)
			}
		}
	}, nil
}

func (r *localReactor) react(ctx context.Context, event localEvent) {
	entries := r.rules.Match(event.tag)
	if len(entries) == 0 {
		return
	}
	unpacked, _ := codec.Unpack(event.data) // the bus packed it
	data, _ := unpacked.(*value.Dict)
	depth := r.depths[data.Text("__pub_jid")] + 1
	if depth > longestChain {
		r.log.Error("A loop of reactions was cut", "tag", event.tag)
		return
	}
	compiler := reaction.Compiler{Files: r.node.Files, Renderer: r.node.Renderer}
	call := r.node.NewCall("", reaction.User)
	var calls []reaction.Call
	for _, entry := range entries {
		for _, file := range compiler.Expand(ctx, call, entry) {
			compiled, err := compiler.Compile(ctx, call, file, []reaction.Event{{Tag: event.tag, Sender: r.cfg.ID, Data: value.Freeze(data)}})
			if err != nil {
				r.log.Error("A reaction failed", "file", file, "tag", event.tag, "err", err)
			}
			calls = append(calls, compiled.Calls...)
		}
	}
	// As in Salt, the engine waits for each call, so that they keep the order of their events.
	for _, c := range calls {
		if c.Kind != reaction.Caller {
			r.log.Error("A minion's reactor makes only caller calls", "fun", c.Function(), "tag", event.tag)
			continue
		}
		r.run(ctx, c, depth)
	}
}

func (r *localReactor) run(ctx context.Context, c reaction.Call, depth int) {
	jid := proto.NewJID()
	if r.depths[jid], r.recent = depth, append(r.recent, jid); len(r.recent) > chainsKept {
		delete(r.depths, r.recent[0])
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	list := value.Clone(c.JobArguments())
	markKeywords(list)
	args, kwargs := fn.SplitArgs(list.Items())
	result, err := r.guardedCall(ctx, r.node.NewCall(jid, reaction.User), c.Fun, args, kwargs)
	if fn.Outcome(c.Fun, result, err).Retcode != 0 {
		r.log.Error("A reaction's call failed", "fun", c.Fun, "err", err)
	}
}
