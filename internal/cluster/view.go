package cluster

import (
	"fmt"
	"slices"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/journal"
)

// Peer is a master during one term.
type Peer struct {
	Name string `salt:"name"`
	// Term is the position of the record with which it joined.
	Term int64 `salt:"term"`
	// Lane is a small number that no other member has.
	Lane int `salt:"lane"`
	// Last is the position of its last record.
	Last int64 `salt:"last"`
}

// View is what the log says up to a position. It is the same on every master.
type View struct {
	Position int64 `salt:"position"`
	// Members are in order of joining. The first is the leader.
	Members []Peer `salt:"members"`
}

// Find returns the member that has a term.
func (v View) Find(term int64) (Peer, bool) {
	for _, peer := range v.Members {
		if peer.Term == term {
			return peer, true
		}
	}
	return Peer{}, false
}

// Ended reports whether a term is over.
func (v View) Ended(term int64) bool {
	_, current := v.Find(term)
	return !current && term <= v.Position
}

// advance takes in the next record, and returns the term in which it was written. JetStream
// refuses a record that does not follow its member's last; one that got in is void, and gives zero.
func (v *View) advance(r record) (term int64) {
	v.Position++
	at := slices.IndexFunc(v.Members, func(p Peer) bool { return p.Name == r.member })
	if r.kind == joining {
		if at >= 0 {
			v.Members = slices.Delete(v.Members, at, at+1)
		}
		v.Members = append(v.Members, Peer{Name: r.member, Term: v.Position, Lane: v.freeLane(), Last: v.Position})
		return v.Position
	}
	if at < 0 || v.Members[at].Last != r.previous {
		return 0
	}
	term, v.Members[at].Last = v.Members[at].Term, v.Position
	if r.kind == leaving {
		v.Members = slices.Delete(v.Members, at, at+1)
	}
	return term
}

func (v *View) freeLane() (lane int) {
	for slices.ContainsFunc(v.Members, func(p Peer) bool { return p.Lane == lane }) {
		lane++
	}
	return lane
}

// The row that holds the bookmark.
const (
	bookmarkBucket = "cluster"
	bookmarkKey    = "bookmark"
)

// bookmark is how far a store has come in the log. It is committed with what the records brought.
type bookmark struct {
	Version int `salt:"version"`
	// Cluster is random, and the same in the log and in all of its stores.
	Cluster string `salt:"cluster"`
	View
	// Head is the store's last event, and Checksum that of the record at Position.
	Head     int64 `salt:"head"`
	Checksum int64 `salt:"checksum"`
}

func (b bookmark) row(head int64) journal.Row {
	b.Version, b.Head = formatVersion, head
	return journal.Row{Bucket: bookmarkBucket, Key: bookmarkKey, Value: codec.Pack(bind.From(b))}
}

// readBookmark gives no Cluster for a store that has been written to outside of one.
func readBookmark(store *journal.Journal) (b bookmark, err error) {
	stored, err := store.Get(bookmarkBucket, bookmarkKey)
	if stored == nil || err != nil {
		return b, err
	}
	if err := bind.Into(stored, &b); err != nil || b.Version != formatVersion {
		return b, fmt.Errorf("the store's place in the cluster is of a format that this release cannot read (version %d)", b.Version)
	}
	if b.Head != store.Head() {
		b = bookmark{View: View{Position: b.Position}}
	}
	return b, nil
}
