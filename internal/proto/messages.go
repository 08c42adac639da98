package proto

import (
	"time"

	"brine/internal/value"
)

// Commands that the transport or the minion's outbox treats specially.
const (
	CmdAuth   = "_auth"
	CmdReturn = "_return"
	CmdEvent  = "_minion_event"
	CmdPillar = "_pillar"
	// CmdGrains carries {grains} from a Brine minion whose grains have changed.
	CmdGrains = "_grains"
	// CmdMark asks for the highest sequence number that the master has stored from {spool}.
	CmdMark = "_spool_mark"
)

// Job is the load of a publish.
type Job struct {
	// Fun is a name, or a list of names; Arg is then a list of lists.
	Fun        any         `salt:"fun"`
	Arg        *value.List `salt:"arg"`
	Target     any         `salt:"tgt"`
	JID        string      `salt:"jid"`
	Returner   any         `salt:"ret"`
	TargetType string      `salt:"tgt_type" default:"glob"`
	User       string      `salt:"user,omitempty"`
	Delimiter  string      `salt:"delimiter,omitempty"`
	Metadata   any         `salt:"metadata,omitempty"`
	MasterID   string      `salt:"master_id,omitempty"`
	StartEvent bool        `salt:"start_event,omitempty"`
}

// Return is the load of _return. For a job of several functions, Success,
// Value and Retcode are mappings by function, or lists.
type Return struct {
	Cmd      string `salt:"cmd"`
	ID       string `salt:"id"`
	Success  any    `salt:"success"`
	Value    any    `salt:"return"`
	Retcode  any    `salt:"retcode"`
	JID      string `salt:"jid"`
	Fun      any    `salt:"fun"`
	FunArgs  any    `salt:"fun_args"`
	User     string `salt:"user,omitempty"`
	Out      string `salt:"out,omitempty"`
	Metadata any    `salt:"metadata,omitempty"`
	MasterID string `salt:"master_id,omitempty"`
	// Interrupted marks a job that its minion's death cut short.
	Interrupted bool `salt:"interrupted,omitempty"`
}

// Auth is the data of a salt/auth event.
type Auth struct {
	Result bool   `salt:"result"`
	Act    string `salt:"act"`
	ID     string `salt:"id"`
	Pub    string `salt:"pub"`
}

// The values of Auth.Act.
const (
	ActAccept = "accept"
	ActPend   = "pend"
	ActReject = "reject"
	ActDenied = "denied"
	ActFull   = "full"
)

// Batch is the next entries of a Brine minion's spool, oldest first. The
// master keeps one mark for each minion: the Spool and the highest Seq that
// it has stored. Entries at or below the mark of the same Spool are repeats.
type Batch struct {
	Spool   string
	Entries []Entry
}

// Entry is one spooled event or return.
type Entry struct {
	// Seq rises within a spool, with gaps.
	Seq int64
	// Age is how long the entry waited on the minion.
	Age time.Duration
	// Cause is the jid of the job that fired it, if any.
	Cause string
	// Load is a _return or _minion_event load as a stock minion sends it.
	Load *value.Dict
}

// EventLoad is the form of _minion_event whose whole load becomes the event's data.
func EventLoad(id, tag string, data any) *value.Dict {
	return value.DictOf("id", id, "cmd", CmdEvent, "pretag", nil, "tag", tag, "data", data)
}

// BareEventLoad is the form of _minion_event that fires data alone, as beacons do.
func BareEventLoad(id, tag string, data *value.Dict) *value.Dict {
	event := value.DictOf("tag", tag, "data", data)
	return value.DictOf("id", id, "cmd", CmdEvent, "pretag", nil, "events", value.ListOf(event))
}

// Narrowed returns a copy of a job's load whose target is one minion.
func Narrowed(load *value.Dict, id string) *value.Dict {
	narrowed := load.Copy()
	narrowed.Update(value.DictOf("tgt", value.ListOf(id), "tgt_type", "list"))
	return narrowed
}
