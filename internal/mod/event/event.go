// Package event fires events on the master's bus and on the minion's own.
package event

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"brine/internal/codec"
	"brine/internal/eventsock"
	"brine/internal/fn"
	"brine/internal/mod/environ"
	"brine/internal/proto"
	"brine/internal/reaction"
	"brine/internal/unixsock"
	"brine/internal/value"
)

// Outbox takes events for the master.
type Outbox interface {
	// Send returns once the _minion_event load is durable: on the master, or else in a spool.
	Send(ctx context.Context, cause string, load *value.Dict) (spooled bool, err error)
}

// Module is event.*.
type Module struct {
	ID  string
	Log *slog.Logger
	// Outbox is nil without a master.
	Outbox Outbox
	// LocalSocket is the pull socket of the minion's bus.
	LocalSocket string
}

// Funcs lists the functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("event.send", "Send an event to the master. True means that it is on the master's disk, or in the minion's spool.", m.send),
		fn.Def("event.fire_master", "Send an event with exactly this data to the master.", m.fireMaster),
		fn.Def("event.fire", "Fire an event on the minion's own bus.", m.fire),
	}
}

// content is what goes into an event besides its tag.
type content struct {
	Data        any         `salt:"data" doc:"A mapping."`
	Preload     *value.Dict `salt:"preload" doc:"Fields to set beside data."`
	WithEnv     any         `salt:"with_env" default:"False" doc:"Add the environment: True, or a list of names."`
	WithGrains  any         `salt:"with_grains" default:"False" doc:"Add the grains: True, or a list of keys."`
	WithPillar  any         `salt:"with_pillar" default:"False" doc:"Add the pillar: True, or a list of keys."`
	WithEnvOpts bool        `salt:"with_env_opts" default:"False" doc:"Add saltenv and pillarenv."`
}

type sendArgs struct {
	Tag string `salt:"tag,required"`
	content
	Fields *value.Dict `salt:",kwargs"`
}

func (m *Module) send(ctx context.Context, call fn.Call, a sendArgs) (bool, error) {
	data := value.NewDict(0)
	include := func(key string, wanted any, all func() *value.Dict) {
		if names, some := wanted.(*value.List); some && names.Len() > 0 {
			data.Set(key, Subset(all(), names.Strings()))
		} else if value.Truth(wanted) {
			data.Set(key, all())
		}
	}
	include("environ", a.WithEnv, environ.Variables)
	include("grains", a.WithGrains, call.Grains.Copy)
	include("pillar", a.WithPillar, call.Pillar.Copy)
	if a.WithEnvOpts {
		data.Update(value.DictOf("saltenv", call.Opts.Get("saltenv"), "pillarenv", call.Opts.Get("pillarenv")))
	}
	data.Update(a.Fields)
	if call.Published.Get("fun") == "event.send" {
		for key, item := range call.Published.Named() {
			data.Set("__pub_"+key, item)
		}
	}
	given, isMapping := a.Data.(*value.Dict)
	if !isMapping && value.Truth(a.Data) {
		m.Log.Warn("An event's data is not a mapping, and is left out", "tag", a.Tag)
	}
	data.Update(given)
	if m.Outbox == nil {
		return m.fire(ctx, call, fireArgs{Data: data, Tag: a.Tag})
	}
	return m.fireMaster(ctx, call, fireMasterArgs{Data: data, Tag: a.Tag, Preload: a.Preload})
}

// Subset returns the entries of all that have one of the keys.
func Subset(all *value.Dict, keys []string) *value.Dict {
	subset := value.NewDict(len(keys))
	for key, item := range all.Named() {
		if slices.Contains(keys, key) {
			subset.Set(key, item)
		}
	}
	return subset
}

type fireMasterArgs struct {
	Data    any         `salt:"data,required"`
	Tag     string      `salt:"tag,required"`
	Preload *value.Dict `salt:"preload" doc:"Fields to set beside data."`
}

func (m *Module) fireMaster(ctx context.Context, call fn.Call, a fireMasterArgs) (bool, error) {
	if m.Outbox == nil {
		m.Log.Warn("There is no master, so the event is not sent", "tag", a.Tag)
		return false, nil
	}
	if a.Tag == "" {
		return false, fn.Invalidf("an event needs a tag")
	}
	load := proto.EventLoad(m.ID, a.Tag, a.Data)
	load.Update(a.Preload)
	load.Set("cmd", proto.CmdEvent)
	spooled, err := m.Outbox.Send(ctx, call.JID, load)
	if err == nil && spooled {
		m.Log.Warn("The master has not answered: the event is in the minion's spool and will be sent when it does", "tag", a.Tag)
	}
	return err == nil, err
}

type fireArgs struct {
	Data *value.Dict `salt:"data,required"`
	Tag  string      `salt:"tag,required"`
}

// fire is False when no minion runs.
func (m *Module) fire(ctx context.Context, call fn.Call, a fireArgs) (bool, error) {
	socket, err := unixsock.Dial(ctx, m.LocalSocket)
	if err != nil {
		m.Log.Debug("No minion listens for local events", "err", err)
		return false, nil
	}
	data := a.Data.Copy()
	data.Set("_stamp", proto.Stamp(time.Now()))
	if call.User == reaction.User {
		data.Set("__pub_jid", call.JID) // so that the minion's reactor can end a loop
	}
	_, err = socket.Write(eventsock.AppendFrame(nil, eventsock.Prefixed, a.Tag, codec.Pack(data)))
	return err == nil, errors.Join(err, socket.Close())
}
