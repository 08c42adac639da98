package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/proto"
	"brine/internal/spool"
	"brine/internal/transport"
	"brine/internal/value"
)

const (
	// ackDelay spares a quick job its acknowledgement: the return says as much.
	ackDelay  = 250 * time.Millisecond
	maxReturn = transport.MaxMessage - 1<<20
)

func (m *Minion) execute(j *job) {
	defer m.control.Worked()
	defer m.jobs.remove(j)
	if j.session != nil {
		defer time.AfterFunc(ackDelay, func() { j.session.Acknowledge(j.JID, true) }).Stop()
	}
	release := m.jobs.awaitTurn(j)
	m.log.Info("Running a job", "jid", j.JID, "fun", j.Fun, "user", j.User)
	ret := j.blankReturn(m.cfg.ID)
	if j.StartEvent {
		m.announceStart(j)
	}
	if names, several := j.Fun.(*value.List); several {
		m.callSeveral(j, names.Strings(), &ret)
	} else {
		result := m.callOne(j, value.Str(j.Fun), j.Arg)
		ret.Value, ret.Retcode, ret.Success, ret.Out = result.Value, result.Retcode, result.Retcode == 0, result.Outputter
	}
	release()
	load := bind.Dict(ret)
	if cause := j.killed.Load(); cause != nil {
		load = j.interrupted(m.cfg.ID, (*cause).Error())
	}
	m.sendReturn(context.Background(), j, load)
}

func (j *job) blankReturn(id string) proto.Return {
	return proto.Return{
		Cmd: proto.CmdReturn, ID: id, JID: j.JID, Fun: j.Fun, FunArgs: j.Arg.Copy(), User: j.User, Metadata: j.Metadata, MasterID: j.MasterID,
	}
}

func (j *job) failure(id, text string) proto.Return {
	ret := j.blankReturn(id)
	ret.Value, ret.Retcode, ret.Success, ret.Out = text, 1, false, "nested"
	return ret
}

func (j *job) interrupted(id, why string) *value.Dict {
	ret := j.failure(id, "The job was interrupted: "+why+" before it finished.")
	ret.Interrupted = true
	return bind.Dict(ret)
}

// sendReturn spools a job's one return, waiting for room if need be.
func (m *Minion) sendReturn(ctx context.Context, j *job, load *value.Dict) {
	if j.master == nil || j.returned.Swap(true) {
		return
	}
	pack := func(load *value.Dict) []byte {
		load.Update(j.extra)
		return codec.Pack(load)
	}
	packed, cause := pack(load), j.JID
	if len(packed) > maxReturn {
		j.Arg = nil
		packed = pack(bind.Dict(j.failure(m.cfg.ID, fmt.Sprintf("ERROR: the return of %d bytes is above the limit of %d", len(packed), maxReturn))))
	}
	if j.own {
		cause = ""
	}
	if _, err := j.master.spool.Add(ctx, spool.Return, cause, packed); err != nil {
		m.log.Error("A return did not fit in the spool", "jid", j.JID, "err", err)
	}
}

func (m *Minion) announceStart(j *job) {
	data := value.DictOf("id", m.cfg.ID, "jid", j.JID, "fun", j.Fun, "tgt", j.Target, "tgt_type", j.TargetType, "user", j.User)
	if j.Metadata != nil {
		data.Set("metadata", j.Metadata)
	}
	load := proto.EventLoad(m.cfg.ID, proto.JobTag(j.JID, "start/"+m.cfg.ID), data)
	if _, err := (masters{j.master}).add(j.ctx, spool.Event, j.JID, load); err != nil {
		m.log.Warn("A job's start event was not sent", "jid", j.JID, "err", err)
	}
}

func (m *Minion) callSeveral(j *job, names []string, ret *proto.Return) {
	values, retcodes, successes := value.NewDict(0), value.NewDict(0), value.NewDict(0)
	for i, name := range names {
		var args *value.List
		if i < j.Arg.Len() {
			args, _ = j.Arg.At(i).(*value.List)
		}
		result := m.callOne(j, name, args)
		var key any = name
		if m.cfg.MultifuncOrdered {
			key = i
		}
		values.Set(key, result.Value)
		retcodes.Set(key, result.Retcode)
		successes.Set(key, result.Retcode == 0)
	}
	shape := func(results *value.Dict) any {
		if !m.cfg.MultifuncOrdered {
			return results
		}
		list := value.NewList(results.Len())
		for _, result := range results.All() {
			list.Append(result)
		}
		return list
	}
	ret.Value, ret.Retcode, ret.Success = shape(values), shape(retcodes), shape(successes)
}

func (m *Minion) callOne(j *job, name string, list *value.List) fn.Result {
	call := m.node.NewCall(j.JID, j.User)
	if err := cmp.Or(context.Cause(j.ctx), checkBlackout(call, name)); err != nil {
		return fn.Outcome(name, fn.Result{}, err)
	}
	if value.Truth(j.Returner) {
		m.log.Warn("A job names a returner, and Brine has none: the result goes to the master only", "jid", j.JID)
	}
	list = value.Clone(list)
	if !j.own {
		markKeywords(list)
	}
	args, kwargs := fn.SplitArgs(list.Items())
	call.Published = j.load
	result, err := m.guardedCall(j.ctx, call, name, args, kwargs)
	if missing, ok := errors.AsType[*fn.NotAvailableError](err); ok && missing.Name == name {
		similar, _ := m.call(j.ctx, "sys.doc", []any{name + "*"}, nil)
		if docs, _ := similar.Value.(*value.Dict); docs.Len() > 0 {
			docs.Set(name, missing.Error())
			return fn.Result{Value: docs, Retcode: 1, Outputter: "nested"}
		}
	}
	return fn.Outcome(name, result, err)
}

// markKeywords reads text of the form name=value as a keyword, as a Python
// minion does. What fn.Positional wrapped is not text yet, and so stays positional.
func markKeywords(list *value.List) {
	for i, arg := range list.Items() {
		word, _ := arg.(string)
		if name, text, ok := codec.CutKeyword(word); ok {
			list.Set(i, value.DictOf(fn.KwargMarker, true, name, codec.ParseArg(text)))
		}
	}
}

// guardedCall keeps a fault in one function from ending the daemon.
func (m *Minion) guardedCall(ctx context.Context, call fn.Call, name string, args []any, kwargs *value.Dict) (result fn.Result, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			m.log.Error("A function failed", "jid", call.JID, "fun", name, "err", problem, "stack", string(debug.Stack()))
			err = fmt.Errorf("the minion function caused an exception: %v", problem)
		}
	}()
	return m.node.Funcs.Call(ctx, call, name, args, kwargs)
}
