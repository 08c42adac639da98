//go:build soak

package soak

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"brine/internal/journal"
	"brine/internal/value"
)

type eventID struct {
	from string
	n    int64
}

// fate is what became of one stored event.
type fate struct {
	eventID
	jobs, starts, finished, interrupted int
}

// findings counts each kind of fault, and keeps the first of each.
type findings map[string][]string

func (f findings) add(kind string, detail any) { f[kind] = append(f[kind], fmt.Sprintf("%+v", detail)) }

// audit sets the senders' notes, the minions' logs and the listener's output against the store.
func audit(t *testing.T, s *storm, store *journal.Journal) {
	faults := findings{}
	fates, byJID := readFates(t, store, faults)
	countStarts(t, s, byJID, faults)
	acknowledged, interrupted := 0, 0
	for _, from := range s.senders {
		acknowledged += len(from.acknowledged)
		for _, n := range from.acknowledged {
			if id := (eventID{from.name, n}); fates[id] == nil {
				faults.add("acknowledged and lost", id)
			}
		}
	}
	for _, f := range fates {
		interrupted += f.interrupted
		switch {
		case f.jobs != 1:
			faults.add("without exactly one job", *f)
		case f.starts > 1:
			faults.add("started more than once", *f)
		case f.finished+f.interrupted != 1:
			faults.add("without exactly one return", *f)
		case f.finished > f.starts:
			faults.add("finished without a start", *f)
		}
	}
	heard := checkListener(t, s, store)
	t.Logf("%d events acknowledged, %d stored, %d jobs, %d of them interrupted; the listener printed %d events",
		acknowledged, len(fates), len(byJID), interrupted, heard)
	for kind, details := range faults {
		t.Errorf("%d %s, such as %s", len(details), kind, details[0])
	}
}

func readFates(t *testing.T, store *journal.Journal, faults findings) (fates map[eventID]*fate, byJID map[string]*fate) {
	fates, byJID = map[eventID]*fate{}, map[string]*fate{}
	bySeq, lastEvent, lastJob := map[int64]*fate{}, map[string]int64{}, map[string]int64{}
	inOrder := func(what string, last map[string]int64, id eventID) {
		if id.n <= last[id.from] {
			faults.add(what+" repeated or out of order", id)
		}
		last[id.from] = id.n
	}
	for event, err := range store.Events(0) {
		must(t, err)
		switch jid := event.Cause.JID; {
		case event.Tag == "soak/event":
			data, _ := event.Data().Get("data").(*value.Dict)
			n, _ := data.Get("n").(int64)
			f := &fate{eventID: eventID{data.Text("from"), n}}
			fates[f.eventID], bySeq[event.Seq] = f, f
			inOrder("events", lastEvent, f.eventID)
		case event.Tag == "salt/job/"+jid+"/new":
			job, err := store.Job(jid)
			must(t, err)
			if f := bySeq[job.Cause.Event]; f != nil {
				byJID[jid] = f
				f.jobs++
				inOrder("jobs", lastJob, f.eventID)
			}
		case strings.HasPrefix(event.Tag, "salt/job/"+jid+"/ret/") && byJID[jid] != nil:
			if data := event.Data(); data.Get("interrupted") == true {
				byJID[jid].interrupted++
			} else if data.Get("success") == true {
				byJID[jid].finished++
			}
		case event.Tag == "salt/master/dropped", strings.HasPrefix(event.Tag, "salt/reactor/"), strings.HasSuffix(event.Tag, "/expired"):
			faults.add("complaints on the bus", event.Tag+" "+value.Str(event.Data()))
		}
	}
	return fates, byJID
}

// countStarts reads the line that a minion logs as a job begins, which owes nothing to the spool or the store.
func countStarts(t *testing.T, s *storm, byJID map[string]*fate, faults findings) {
	start := regexp.MustCompile(`Running a job.*jid=(\d+).*fun=test\.`)
	for _, id := range s.ids {
		log, err := os.ReadFile(s.lab.Path(id + ".log"))
		must(t, err)
		for _, match := range start.FindAllSubmatch(log, -1) {
			if f := byJID[string(match[1])]; f != nil {
				f.starts++
			} else {
				faults.add("started and not stored", string(match[1]))
			}
		}
	}
}

// checkListener requires that state.event printed each stored event once and in order, from its first on.
func checkListener(t *testing.T, s *storm, store *journal.Journal) (heard int) {
	log, err := os.Open(s.lab.Path("events.log"))
	must(t, err)
	defer func() { _ = log.Close() }()
	lines := bufio.NewScanner(log)
	more := lines.Scan()
	for event, err := range store.Events(0) {
		must(t, err)
		if more && strings.HasPrefix(lines.Text(), event.Tag+"\t") && strings.Contains(lines.Text(), event.Data().Text("_stamp")) {
			heard, more = heard+1, lines.Scan()
		} else if heard > 0 {
			t.Fatalf("the listener printed %q in place of event %d, %s", lines.Text(), event.Seq, event.Tag)
		}
	}
	if more || heard == 0 {
		t.Errorf("the listener printed %q, which is not in the store", lines.Text())
	}
	return heard
}
