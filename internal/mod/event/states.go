package event

import (
	"context"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// States lists the states.
func (m *Module) States() []state.Func {
	send := state.Def("event.send", "Send an event to the master.", m.sendState)
	return []state.Func{
		send.OnWatch(send),
		send.Alias("event.fire_master").OnWatch(send),
		state.Def("event.wait", "Send an event to the master when a watched state changes.", wait).OnWatch(send),
	}
}

type stateArgs struct {
	Name string `salt:"name,required" doc:"The tag."`
	content
	ShowChanged bool        `salt:"show_changed" default:"True" doc:"Report the event as a change."`
	Fields      *value.Dict `salt:",kwargs"`
}

func (m *Module) sendState(_ context.Context, call fn.Call, a stateArgs) (state.Plan, error) {
	changes := value.NewDict(0)
	if a.ShowChanged {
		changes = value.DictOf("tag", a.Name, "data", a.Data)
	}
	return state.Plan{Comment: "Event would have been fired", Changes: changes, Apply: func(ctx context.Context) (state.Done, error) {
		sent, err := m.send(ctx, call, sendArgs{Tag: a.Name, content: a.content, Fields: a.Fields})
		return state.Done{Comment: "Event fired", Changes: changes, Failed: !sent}, err
	}}, nil
}

func wait(context.Context, fn.Call, stateArgs) (state.Plan, error) { return state.Plan{}, nil }
