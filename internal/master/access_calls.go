package master

import (
	"fmt"
	"slices"
	"strings"

	"brine/internal/acl"
	"brine/internal/auth"
	"brine/internal/client"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/pattern"
	"brine/internal/runner"
	"brine/internal/target"
	"brine/internal/value"
)

// caller is whoever sent a command, and what they may do. It is for one goroutine at a time.
type caller struct {
	master *Master
	// name is recorded with jobs. account is the local user behind it, if the master knows one.
	name, account string
	// limited says that perms is all that is allowed.
	limited bool
	perms   acl.List
	// session is set for a user of external_auth.
	session auth.Session

	targets map[string]*target.Target
}

func (c *caller) forbid(what string) error {
	c.master.log.Warn("Refused a user's request", "user", c.name, "fun", fmt.Sprintf("%.100s", what))
	return &auth.Refusal{Reason: auth.Forbidden, Message: "Authorization error occurred."}
}

func invalid(format string, args ...any) error {
	return &auth.Refusal{Reason: auth.Invalid, Message: fmt.Sprintf(format, args...)}
}

// everywhere covers only the target that holds every minion there will ever be.
func everywhere(expression string) bool { return expression == "*" }

// covering returns the test of whether a permission's target is known to hold all these minions. None is not enough.
func (c *caller) covering(minions ...string) func(string) bool {
	return func(expression string) bool {
		if everywhere(expression) || len(minions) == 0 {
			return everywhere(expression)
		}
		parsed, seen := c.targets[expression]
		if !seen {
			if c.targets == nil {
				c.targets = map[string]*target.Target{}
			}
			parsed, _ = target.Parse(expression, "compound", target.Options{Nodegroups: c.master.cfg.Nodegroups})
			c.targets[expression] = parsed
		}
		return parsed != nil && !slices.ContainsFunc(minions, func(id string) bool { return !c.master.inventory.Surely(parsed, id) })
	}
}

// reaches reports whether the caller may run anything on a minion.
func (c *caller) reaches(id string) bool { return !c.limited || c.perms.Reaches(c.covering(id)) }

// mayRun reports whether each call is allowed on all of the minions.
func (c *caller) mayRun(calls []acl.Call, minions ...string) bool {
	if c.master.cfg.ExpandedMatching && len(minions) > 1 {
		return !slices.ContainsFunc(minions, func(id string) bool { return !c.mayRun(calls, id) })
	}
	covers := c.covering(minions...)
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(call acl.Call) bool { return !c.perms.Permits(call, covers) })
}

// callsOf reads a job's functions and arguments. It returns none for a malformed job.
func callsOf(fun any, arg *value.List) (calls []acl.Call) {
	if name, single := fun.(string); single {
		return []acl.Call{acl.CallOf(name, arg)}
	}
	names, _ := fun.(*value.List)
	for i, item := range names.Items() {
		name, isText := item.(string)
		own, isList := value.NewList(0), true
		if i < arg.Len() {
			own, isList = arg.At(i).(*value.List)
		}
		if !isText || !isList {
			return nil
		}
		calls = append(calls, acl.CallOf(name, own))
	}
	return calls
}

// jobSpec turns a request into a job that its Vet holds to the caller's rights.
func (c *caller) jobSpec(r client.PublishRequest) (job.Spec, error) {
	spec := job.Spec{Tgt: r.Tgt, TgtType: r.TgtType, Delimiter: r.Delimiter, Fun: r.Fun, Arg: r.Arg, Ret: r.Ret, User: c.name, JID: r.JID, Extra: r.Extra}
	calls := callsOf(r.Fun, r.Arg)
	if len(calls) == 0 {
		return spec, invalid("fun must be a name, or a list of names with a list of arguments for each")
	}
	if c.blacklisted(calls) {
		return spec, c.forbid(value.Str(r.Fun))
	}
	if !c.limited {
		return spec, nil
	}
	if _, err := target.Parse(r.Tgt, r.TgtType, target.Options{Delimiter: r.Delimiter, Nodegroups: c.master.cfg.Nodegroups}); err != nil {
		return spec, invalid("%v", err)
	}
	spec.Extra = client.PublishOptions(r.Extra)
	if c.mayRun(calls) {
		return spec, nil
	}
	// A batch's first job is the ping of its whole target, and its waves are those who answered.
	vetted := false
	spec.Vet = func(minions []string) (pin bool, err error) {
		if vetted = vetted || c.mayRun(calls, minions...) || c.probesOwnJob(calls, minions); !vetted {
			return false, c.forbid(value.Str(r.Fun))
		}
		return true, nil
	}
	return spec, nil
}

// probesOwnJob allows the find_job with which Python's client waits for a slow job.
func (c *caller) probesOwnJob(calls []acl.Call, minions []string) bool {
	if len(calls) != 1 || calls[0].Fun != "saltutil.find_job" || len(calls[0].Args) != 1 || calls[0].Kwargs.Len() > 0 {
		return false
	}
	probed, _ := c.master.store.Job(value.Str(calls[0].Args[0]))
	return probed != nil && c.mayRun(callsOf(probed.Load.Get("fun"), probed.Load.List("arg")), minions...)
}

func (c *caller) blacklisted(calls []acl.Call) bool {
	listed := func(expressions []string, name string) bool {
		return name != "" && slices.ContainsFunc(expressions, func(expression string) bool { return pattern.MatchLoosely(expression, name) })
	}
	blacklist := c.master.cfg.PublisherBlacklist
	resembles := func(expression string) bool { return c.session.Eauth != "" && acl.Resembles(expression, c.name) }
	return listed(blacklist.Users, c.name) || listed(blacklist.Users, c.account) || slices.ContainsFunc(blacklist.Users, resembles) ||
		slices.ContainsFunc(calls, func(call acl.Call) bool { return listed(blacklist.Modules, call.Fun) })
}

// runSpec turns a request into a run, if the caller may start it.
func (c *caller) runSpec(r client.RunRequest) (runner.Spec, error) {
	spec := runner.Spec{Wheel: r.Wheel, Fun: r.Fun, User: c.name, JID: r.JID}
	spec.Args, spec.Kwargs = fn.SplitArgs(r.Arg.Items())
	registry := &c.master.runs.Runners
	if r.Wheel {
		registry = &c.master.runs.Wheel
	}
	if function, known := registry.Lookup(r.Fun); known {
		for name, item := range r.Loose.Named() {
			if function.Signature().Has(name) || function.Signature().TakesKwargs() {
				spec.Kwargs.Set(name, item)
			}
		}
	}
	if !c.limited {
		return spec, nil
	}
	if !strings.Contains(r.Fun, ".") {
		return spec, invalid("A command invocation error occurred: Check syntax.")
	}
	if c.blacklisted(nil) || !c.perms.PermitsRun(spec.Kind(), acl.Call{Fun: r.Fun, Args: spec.Args, Kwargs: spec.Kwargs}) {
		return spec, c.forbid(spec.Name())
	}
	if !c.seesAll() {
		spec.Sees = c.seesJob
	}
	return spec, nil
}
