// Package client holds both ends of the master's local socket, through which
// commands publish jobs, call runners and follow events.
//
// A connection carries one request and its replies. Each is a msgpack list of
// a kind and a body, and the last reply is "done" or "error".
package client

import (
	"errors"
	"path/filepath"
	"time"

	"brine/internal/value"
)

// Errors that callers tell apart.
var (
	ErrMasterDown = errors.New("the salt master could not be contacted")
	ErrCutOff     = errors.New("the connection to the salt master was lost")
	ErrNoMinions  = errors.New("no minions matched the target")
)

// SocketPath is where the master with this sock_dir listens.
func SocketPath(sockDir string) string { return filepath.Join(sockDir, "master_client.ipc") }

// UserSocketPath is where it listens to other users, if its configuration lets them do anything.
func UserSocketPath(sockDir string) string { return filepath.Join(sockDir, "master_user.ipc") }

// Target selects minions.
type Target struct {
	Tgt       any    `salt:"tgt"`
	TgtType   string `salt:"tgt_type,omitempty"`
	Delimiter string `salt:"delimiter,omitempty"`
}

// PublishRequest asks for a job on minions.
type PublishRequest struct {
	Target
	// Fun is a name, or a list of names; then Arg is a list of argument lists.
	Fun any `salt:"fun"`
	// Arg holds keyword arguments as fn.JoinArgs leaves them.
	Arg *value.List `salt:"arg"`
	Ret string      `salt:"ret,omitempty"`
	// JID is allotted when empty.
	JID string `salt:"jid,omitempty"`
	// Extra holds the publish's optional fields, such as metadata and start_event.
	Extra *value.Dict `salt:"extra,omitempty"`
	// Async ends the request once the job is published.
	Async bool `salt:"async,omitempty"`
	// Timeout and GatherTimeout default to the master's timeout and gather_job_timeout.
	Timeout       time.Duration `salt:"timeout,omitempty"`
	GatherTimeout time.Duration `salt:"gather_timeout,omitempty"`
	// Batch is how many minions run at a time, as a count or a percentage.
	Batch     string        `salt:"batch,omitempty"`
	BatchWait time.Duration `salt:"batch_wait,omitempty"`
	// Failhard starts no further minion of a batch after a failure.
	Failhard bool `salt:"failhard,omitempty"`
	// Subset runs the job on this many of the answering minions, drawn at random.
	Subset int `salt:"subset,omitempty"`
}

// Published says that a job went out. A batch has one for each wave.
type Published struct {
	JID     string   `salt:"jid"`
	Minions []string `salt:"minions"`
	// Missing are the ids in a list target that have no accepted key.
	Missing []string `salt:"missing,omitempty"`
	// Total counts the minions of the whole batch, or else of this job.
	Total int `salt:"total"`
}

// Return is one minion's answer, or its silence.
type Return struct {
	ID    string `salt:"id"`
	JID   string `salt:"jid"`
	Value any    `salt:"ret"`
	// Retcode is the highest one, for a job of several functions.
	Retcode int    `salt:"retcode"`
	Success bool   `salt:"success"`
	Out     string `salt:"out,omitempty"`
	// Silent marks a minion that did not return. Value is then Salt's "Minion
	// did not return." text, Out is no_return and Retcode is 1.
	Silent bool `salt:"silent,omitempty"`
}

// JobObserver hears how a job goes. Any field may be nil.
type JobObserver struct {
	Published func(Published) error
	Returned  func(Return) error
	// Idle is called when nothing more has arrived yet: the time to flush output.
	Idle func() error
}

// RunRequest asks for a runner or wheel function on the master.
type RunRequest struct {
	Wheel bool   `salt:"wheel,omitempty"`
	Fun   string `salt:"fun"`
	// Arg holds keyword arguments as fn.JoinArgs leaves them.
	Arg *value.List `salt:"arg"`
	// JID is allotted when empty.
	JID string `salt:"jid,omitempty"`
	// Loose holds further keyword arguments, each for a function that takes it.
	Loose *value.Dict `salt:"loose,omitempty"`
	// Async ends the request once the run has started.
	Async bool `salt:"async,omitempty"`
}

// Started names a run. Its events are tagged Tag/new and Tag/ret.
type Started struct {
	JID string `salt:"jid"`
	Tag string `salt:"tag"`
	// User and Args are as the run's events have them.
	User string      `salt:"user,omitempty"`
	Args *value.List `salt:"args,omitempty"`
}

// RunResult is how a run ended. A failure has its text in Value and a Retcode.
type RunResult struct {
	JID       string `salt:"jid"`
	Value     any    `salt:"return"`
	Retcode   int    `salt:"retcode"`
	Outputter string `salt:"outputter,omitempty"`
}

// RunObserver hears how a run goes. Any field may be nil.
type RunObserver struct {
	Started func(Started) error
	// Progress gets the events under the run's tag, other than new and ret.
	Progress func(Event) error
}

// FollowRequest says which events to follow. Without After or Since, it is those from now on.
type FollowRequest struct {
	// Match is a glob on the tag; empty matches all.
	Match string `salt:"match,omitempty"`
	// After is the sequence number of the last event seen. It wins over Since.
	After int64 `salt:"after,omitempty"`
	// AfterStamp is that event's _stamp, if known. It finds the place in a store that has been replaced.
	AfterStamp string `salt:"after_stamp,omitempty"`
	Since      time.Time
}

// Event is one event of the master's bus.
type Event struct {
	Seq  int64
	Tag  string
	Data *value.Dict
}

// EventObserver receives events. An error from it ends the following.
type EventObserver struct {
	Event func(Event) error
	// Began, which may be nil, is called each time that the master has taken the request.
	Began func() error
	// Idle, which may be nil, is called when nothing more has arrived yet.
	Idle func() error
}

// KeyChange tells the master what a command did in the key directory.
type KeyChange struct {
	// Act is accept, reject or delete.
	Act string   `salt:"act"`
	IDs []string `salt:"ids"`
	// Rotate asks for a new shared key.
	Rotate bool `salt:"rotate,omitempty"`
	// PreserveCache keeps the grains, pillar and mine of deleted minions.
	PreserveCache bool `salt:"preserve_cache,omitempty"`
}

// FireRequest asks for an event.
type FireRequest struct {
	Tag  string      `salt:"tag"`
	Data *value.Dict `salt:"data"`
}

// SessionRequest asks about the caller's credentials.
type SessionRequest struct {
	// Act is Identify, Login or Logout.
	Act string `salt:"act"`
	// Lifetime is a wish for a new token, which token_expire_user_override may grant.
	Lifetime time.Duration `salt:"lifetime,omitempty"`
}

// The acts of a SessionRequest.
const (
	Identify = "identify"
	Login    = "login"
	Logout   = "logout"
)

// PublishOptions picks from keywords those that a user may put in PublishRequest.Extra.
func PublishOptions(keywords *value.Dict) *value.Dict {
	options := value.NewDict(0)
	for _, name := range []string{"metadata", "ret_config", "ret_kwargs", "module_executors", "executor_opts", "start_event"} {
		if item := keywords.Get(name); item != nil {
			options.Set(name, item)
		}
	}
	return options
}
