package master

import (
	"slices"
	"strings"

	"brine/internal/acl"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

// seesAll holds for those who may look at everything, and for those whom salt.execute lets do everything.
func (c *caller) seesAll() bool {
	return !c.limited || c.perms.Has("@events") || c.perms.Has("@runner") || c.perms.Has("@runners")
}

// seesJob reports whether the caller could have started a job or run.
func (c *caller) seesJob(stored *journal.Job) bool {
	if len(stored.Minions) > 0 {
		return c.mayRun(callsOf(stored.Load.Get("fun"), stored.Load.List("arg")), stored.Minions...)
	}
	kind, fun, _ := strings.Cut(stored.Load.Text("fun"), ".")
	call := acl.Call{Fun: fun, Args: stored.Load.List("arg").Items()}
	if last := len(call.Args) - 1; last >= 0 {
		if keywords, ok := call.Args[last].(*value.Dict); ok {
			call.Args, call.Kwargs = call.Args[:last], keywords
		}
	}
	// Another user's look-up holds what that user may see.
	return (kind == "runner" || kind == "wheel") && !strings.HasPrefix(fun, "jobs.") && c.perms.PermitsRun(kind, call)
}

// view is one caller's filter on the bus.
type view struct {
	*caller
	all bool
	// fresh says that the token has been checked since the last wait.
	fresh bool
	// recent spares a look-up for each of a job's many events.
	recent map[string]*journal.Job
}

func (c *caller) newView() *view {
	return &view{caller: c, all: c.seesAll(), recent: map[string]*journal.Job{}}
}

// rest is called before each wait for events.
func (v *view) rest() { v.fresh = false }

// shows fails once the caller's token has expired or been revoked.
func (v *view) shows(event *journal.Event) (bool, error) {
	if !v.fresh && v.session.Token != "" {
		if _, err := v.master.auth.Resume(v.session.Token); err != nil {
			return false, err
		}
		v.fresh = true
	}
	if v.all {
		return true, nil
	}
	parts := strings.SplitN(event.Tag, "/", 4)
	if len(parts) == 4 && parts[0] == "salt" && slices.Contains([]string{"job", "run", "wheel", "state_result"}, parts[1]) {
		return v.showsOfJob(event, parts[2])
	}
	return v.showsOther(event), nil
}

func (v *view) showsOfJob(event *journal.Event, jid string) (bool, error) {
	const remembered = 64
	stored := v.recent[jid]
	if stored == nil {
		var err error
		if stored, err = v.master.store.Job(jid); stored == nil {
			return err == nil && v.showsOther(event), err
		}
		if len(v.recent) == remembered {
			clear(v.recent)
		}
		v.recent[jid] = stored
	}
	if event.Sender != "" {
		return v.mayRun(callsOf(stored.Load.Get("fun"), stored.Load.List("arg")), event.Sender), nil
	}
	return v.seesJob(stored), nil
}

func (v *view) showsOther(event *journal.Event) bool {
	// Only a permission for all functions fits this name.
	anything := []acl.Call{{Fun: "~.~"}}
	switch {
	case event.Tag == proto.TagAuth || event.Tag == proto.TagKey:
		return v.perms.PermitsRun("wheel", acl.Call{Fun: "key.list_all"})
	case event.Sender == "":
		return v.mayRun(anything)
	case event.Tag == "salt/minion/"+event.Sender+"/start":
		return v.reaches(event.Sender)
	case proto.IsBeacon(event.Tag):
		return v.mayRun([]acl.Call{{Fun: "beacons.list"}}, event.Sender)
	}
	return v.mayRun(anything, event.Sender)
}
