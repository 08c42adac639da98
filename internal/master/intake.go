package master

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"brine/internal/codec"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/transport"
	"brine/internal/value"
)

// markBucket holds, for each Brine minion, its spool's name and the last entry stored from it.
const markBucket = "spool_marks"

const (
	// costlyAtOnce is how many of one minion's pillars and targets are worked out at a time.
	costlyAtOnce = 8
	// maxIntake bounds the events that one message makes. A small one can make many: each failed state is two.
	maxIntake   = transport.MaxMessage + 64<<20
	eventWeight = 1024
)

// sender puts one minion's messages in order.
type sender struct {
	turns *semaphore.Weighted

	mu     sync.Mutex
	loaded bool
	spool  string
	mark   int64
	// storedMark is the row as it was last read.
	storedMark []byte

	recent    []*request
	skew      time.Duration
	skewUntil time.Time

	// In a cluster, requesting is held for a whole request. turn is the last that this master wrote.
	requesting sync.Mutex
	turn       int64
}

func (m *Master) sender(id string) *sender {
	known, ok := m.senders.Load(id)
	if !ok {
		known, _ = m.senders.LoadOrStore(id, &sender{turns: semaphore.NewWeighted(costlyAtOnce)})
	}
	return known.(*sender)
}

// intake turns one minion's loads into a commit group.
type intake struct {
	*Master
	id    string
	group journal.Group
	// age and cause are those of the load in hand.
	age      time.Duration
	cause    string
	request  int64
	admitted []string // jids
	caughtUp bool
	weight   int
}

// receive stores a return or event that came as a request, and returns once it is on disk.
func (m *Master) receive(ctx context.Context, r transport.Request) error {
	ofJob := r.Cmd == proto.CmdReturn && r.Load.Text("jid") != proto.RequestJID
	// A Brine minion resends only from its spool, and a single master knows a job's return by its jid.
	if r.Brine || ofJob && m.shared == nil {
		in := &intake{Master: m, id: r.ID}
		return in.commit(ctx, func(*sender) (func(), error) { return nil, in.take(r.Cmd, r.Load) })
	}
	current, once := &request{}, m.receiveOnce
	if ofJob {
		current.identity = identify(value.DictOf("jid", r.Load.Get("jid"))) | uniqueBit
	} else {
		current.identity = identify(r.Load)
	}
	if m.shared != nil {
		once = m.shared.receiveOnce
	}
	if err := once(ctx, r, current); err != nil {
		return err
	}
	if r.Load.Text("tag") == proto.StartTag(r.ID) {
		m.presence.ours.Delete(r.ID)
		m.presence.stir()
		m.jobs.Started(r.ID)
	}
	return nil
}

// Deliver stores the entries of a spool that are not stored yet.
func (s minionSide) Deliver(ctx context.Context, id string, batch proto.Batch) error {
	s.jobs.SpeaksBrine(id)
	for {
		// In a cluster, the master that the minion has just left may still be storing the same entries.
		if err := s.deliver(ctx, id, batch); !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
}

func (s minionSide) deliver(ctx context.Context, id string, batch proto.Batch) error {
	in := &intake{Master: s.Master, id: id}
	return in.commit(ctx, func(from *sender) (func(), error) {
		from.loaded = from.loaded && s.shared == nil
		mark, err := from.markOf(s.store, id, batch.Spool)
		if err != nil {
			return nil, err
		}
		if s.shared != nil {
			in.group.Guards = []journal.Row{{Bucket: markBucket, Key: id, Value: from.storedMark}}
		}
		for _, entry := range batch.Entries {
			if entry.Seq <= mark {
				continue
			}
			mark, in.age, in.cause = entry.Seq, max(entry.Age, 0), entry.Cause
			if err := in.take(entry.Load.Text("cmd"), entry.Load); err != nil {
				return nil, err
			}
		}
		in.group.Put(markBucket, id, value.ListOf(batch.Spool, mark), time.Time{})
		return func() { from.spool, from.mark = batch.Spool, mark }, nil
	})
}

func (m *Master) mark(id, spool string) (int64, error) {
	from := m.sender(id)
	from.mu.Lock()
	defer from.mu.Unlock()
	from.loaded = from.loaded && m.shared == nil
	return from.markOf(m.store, id, spool)
}

func (s *sender) markOf(store *journal.Journal, id, spool string) (int64, error) {
	if !s.loaded {
		stored, err := store.Get(markBucket, id)
		if err != nil {
			return 0, err
		}
		s.spool, s.mark, s.storedMark = "", 0, nil
		if row, _ := stored.(*value.List); row.Len() == 2 {
			s.spool, s.storedMark = value.Str(row.At(0)), codec.Pack(row)
			s.mark, _ = row.At(1).(int64)
		}
		s.loaded = true
	}
	if s.spool != spool {
		return 0, nil
	}
	return s.mark, nil
}

// filler fills the group. What it returns, unless nil, is called once the group is sure to be stored.
type filler func(*sender) (queued func(), err error)

// commit waits for the disk even when all was a repeat, since the first copy may still be queued.
func (in *intake) commit(ctx context.Context, fill filler) error {
	stored := make(chan error, 1)
	if err := in.queue(ctx, fill, func(err error) { stored <- err }); err != nil {
		return err
	}
	select {
	case err := <-stored:
		if err != nil {
			in.retract()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (in *intake) queue(ctx context.Context, fill filler, done func(error)) error {
	from := in.sender(in.id)
	from.mu.Lock()
	defer from.mu.Unlock()
	queued, err := fill(from)
	if err == nil {
		err = in.store.Submit(ctx, &in.group, done)
	}
	if err != nil {
		in.retract()
	} else if queued != nil {
		queued()
	}
	return err
}

func (in *intake) retract() {
	for _, jid := range in.admitted {
		in.jobs.Retract(jid, in.id)
	}
}

// admit allows for a minion that brings a return from another master, which is ahead of this one.
func (in *intake) admit(jid string) error {
	err := in.jobs.Admit(jid, in.id)
	if in.shared == nil || !errors.Is(err, job.ErrUnknownJob) {
		return err
	}
	if !in.caughtUp {
		if err := in.shared.catchUp(context.Background()); err != nil {
			return err
		}
		in.caughtUp = true
	}
	return in.jobs.Admit(jid, in.id)
}

// take adds a load to the group. What is refused is counted; an error means "try again".
func (in *intake) take(cmd string, load *value.Dict) error {
	switch cmd {
	case proto.CmdReturn:
		return in.takeReturn(load.Copy())
	case proto.CmdEvent:
		in.takeEvents(load)
	default:
		in.refuse("malformed", in.id, fmt.Errorf("%.100q cannot be spooled", cmd))
	}
	return nil
}

// add fires an event in the sender's name.
func (in *intake) add(tag string, data *value.Dict, cause string) {
	if in.full() {
		return
	}
	data = data.Copy()
	data.Set("id", in.id)
	if !proto.ValidJID(cause) {
		cause = ""
	}
	event := in.group.Fire(tag, data, journal.Cause{JID: cause})
	event.Sender, event.Age, event.Request = in.id, in.age, in.request
	if in.weight += eventWeight + len(tag) + len(event.Packed); in.full() {
		in.refuse("size", in.id, fmt.Errorf("the rest of a message that makes more than %d MiB of events", maxIntake>>20))
	}
}

func (in *intake) full() bool { return in.weight > maxIntake }

func (in *intake) takeReturn(load *value.Dict) error {
	jid := value.Str(load.Get("jid"))
	switch {
	case !load.Has("return") || !proto.ValidJID(jid):
		in.refuse("malformed", in.id, errors.New("a return needs a jid and a value"))
		return nil
	case value.Truth(load.Get("resource_id")):
		in.refuse("resource", in.id, errors.New("resources are not supported"))
		return nil
	case jid == "nocache":
		in.add(proto.ReturnTag(jid, in.id), load, "")
		return nil
	case jid == proto.RequestJID:
		jid = in.allotJob(load)
	default:
		switch err := in.admit(jid); {
		case errors.Is(err, job.ErrRepeated):
			return nil
		case errors.Is(err, job.ErrUnknownJob), errors.Is(err, job.ErrNotTargeted):
			in.refuse("return", in.id, fmt.Errorf("return for %s: %w", jid, err))
			return nil
		case err != nil:
			return err
		}
		in.admitted = append(in.admitted, jid)
	}
	in.add(proto.ReturnTag(jid, in.id), load, jid)
	in.addFailedStates(jid, load)
	return nil
}

// allotJob records a job that the minion began by itself, as salt-call and the scheduler do.
func (in *intake) allotJob(load *value.Dict) string {
	jid := proto.NewJID()
	arg := load.List("arg")
	if arg == nil {
		arg = load.List("fun_args").Copy()
	}
	load.Update(value.DictOf("jid", jid, "arg", arg, "tgt_type", "glob", "tgt", in.id))
	record := value.NewDict(0)
	for _, key := range []string{"fun", "arg", "tgt", "tgt_type", "jid", "user", "metadata", "schedule"} {
		if field, ok := load.Lookup(key); ok {
			record.Set(key, field)
		}
	}
	in.group.Jobs = append(in.group.Jobs, &journal.Job{JID: jid, Load: record, Minions: []string{in.id}, Closed: true})
	return jid
}
