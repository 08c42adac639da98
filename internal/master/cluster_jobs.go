package master

import (
	"context"
	"slices"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

// The kinds of note.
const (
	jobNote      = "job"
	receiptNote  = "receipt"
	rotationNote = "rotation"
)

// dispatch asks each master to give a job to those of its recipients that it has.
type dispatch struct {
	Load       *value.Dict `salt:"load"`
	Recipients []string    `salt:"recipients"`
	ByID       bool        `salt:"by_id"`
}

// receipt is a minion's word that it has a job.
type receipt struct {
	ID      string `salt:"id"`
	JID     string `salt:"jid"`
	Matched bool   `salt:"matched"`
}

func noteOf(kind string, body any) journal.Note {
	return journal.Note{Kind: kind, Data: codec.Pack(bind.From(body))}
}

func (s *membership) postNote(kind string, body any) {
	s.store.Post(&journal.Group{Notes: []journal.Note{noteOf(kind, body)}})
}

// courier is the job manager's transport in a cluster.
type courier struct{ *membership }

func (c courier) Ready() error { return nil }

func (c courier) Publish(load *value.Dict, recipients []string, byID bool) error {
	c.postNote(jobNote, dispatch{load, recipients, byID})
	return nil
}

func (c courier) enclose(g *journal.Group, load *value.Dict, recipients []string, byID bool) {
	g.Notes = append(g.Notes, noteOf(jobNote, dispatch{load, recipients, byID}))
}

func (c courier) Send(id string, load *value.Dict) bool {
	c.postNote(jobNote, dispatch{load, []string{id}, true})
	return c.IsConnected(id)
}

func (c courier) IsConnected(id string) bool { return c.fleet.latest(id).Brine }

func (s *membership) hearNote(note journal.Note, own bool) {
	switch {
	case s.member.Self().Term == 0: // it has no minions yet
	case note.Kind == jobNote:
		s.runErrand(func() { s.deliverHere(readNote[dispatch](s, note)) })
	case note.Kind == receiptNote:
		r := readNote[receipt](s, note)
		s.jobs.Acknowledged(r.ID, r.JID, r.Matched)
	case note.Kind == rotationNote && !own:
		s.runErrand(s.wire.Rotate)
	}
}

func readNote[T any](s *membership, note journal.Note) (body T) {
	decoded, err := codec.Unpack(note.Data)
	if err == nil {
		err = bind.Into(decoded, &body)
	}
	if err != nil {
		s.log.Error("Could not read another master's note", "kind", note.Kind, "err", err)
	}
	return body
}

func (s *membership) runErrand(errand func()) {
	select {
	case s.fleet.errands <- errand:
	case <-s.fleet.stopped:
	}
}

func (s *membership) relay(ctx context.Context) error {
	defer close(s.fleet.stopped)
	for {
		select {
		case errand := <-s.fleet.errands:
			errand()
		case <-ctx.Done():
			return nil
		}
	}
}

// deliverHere leaves out the Brine minions that are elsewhere, or the transport would broadcast the job for their sake.
func (s *membership) deliverHere(d dispatch) {
	here := slices.DeleteFunc(d.Recipients, func(id string) bool { return s.jobs.IsBrine(id) && !s.wire.IsConnected(id) })
	if d.Load == nil || len(here) == 0 && d.ByID {
		return
	}
	if err := s.wire.Publish(d.Load, here, d.ByID); err != nil {
		s.log.Error("Could not send a job", "jid", d.Load.Text("jid"), "err", err)
	}
}

// hearOfMinion learns from another master's event what that master learnt by taking it.
func (s *membership) hearOfMinion(event *journal.Event) {
	s.jobs.Witness(event)
	if event.Tag == proto.TagAuth && event.Data().Text("act") == proto.ActAccept {
		s.jobs.SignedIn(event.Data().Text("id"))
	}
	if event.Tag == proto.TagKey {
		s.wire.IsConnected(event.Data().Text("id")) // closes the connection of a key that is no longer accepted
	}
	if event.Request != 0 && event.Tag == proto.StartTag(event.Sender) {
		s.jobs.Started(event.Sender)
	}
}
