package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/cli"
	"brine/internal/cli/remote"
	"brine/internal/client"
	"brine/internal/value"
)

// job shows one publish as it goes.
type job struct {
	*command
	remote.Session
	tally tally
	jid   string
	// held keeps the returns that are printed together at the end.
	held          *value.Dict
	heldOutputter string
}

func (s *command) publish(ctx context.Context, session remote.Session) error {
	j := &job{command: s, Session: session}
	if s.static || s.request.Fun == "sys.doc" {
		j.held = value.NewDict(0)
	}
	j.takeStateFilters()
	err := session.Master.Publish(ctx, s.request, client.JobObserver{Published: j.published, Returned: j.returned, Idle: j.idle})
	switch {
	case errors.Is(err, client.ErrNoMinions):
		j.Linef(remote.NoMinions)
		j.Print(value.NewDict(0), "", 0)
		return remote.ErrNoReturn
	case err != nil && j.jid != "":
		return j.abandoned(err)
	case err != nil || s.request.Async:
		return err
	}
	return j.finish()
}

// takeStateFilters lets the job's own exclude= and terse= steer state_output: filter.
func (j *job) takeStateFilters() {
	for _, arg := range j.request.Arg.Items() {
		if kwargs, _ := arg.(*value.Dict); kwargs.Has("__kwarg__") {
			if results, ok := kwargs.Lookup("exclude"); ok {
				j.StateOutputExclude = results
			}
			if results, ok := kwargs.Lookup("terse"); ok {
				j.StateOutputTerse = results
			}
		}
	}
}

func (j *job) batched() bool { return j.request.Batch != "" }

func (j *job) published(p client.Published) error {
	j.jid, j.tally.expected = p.JID, p.Total
	switch {
	case j.request.Async && j.batched():
		j.Linef("Executed batch command with job ID: %s", p.JID)
		return nil
	case j.request.Async:
		j.Linef("Executed command with job ID: %s", p.JID)
		return nil
	case j.static:
		return nil
	case j.batched():
		j.Linef("\nExecuting run on %s\n", value.ListFrom(slices.Sorted(slices.Values(p.Minions))))
	}
	if j.verbose {
		heading := "Executing job with jid " + p.JID
		j.Linef("%s\n%s\n", heading, strings.Repeat("-", len(heading)))
	} else if j.ShowJID {
		j.Linef("jid: %s", p.JID)
	}
	return nil
}

func (j *job) returned(ret client.Return) error {
	j.tally.add(ret)
	switch {
	case ret.Silent && (j.hideTimeout || !j.ShowTimeout || j.progress || j.request.Fun == "sys.doc"):
		reason, _, _ := strings.Cut(value.Str(ret.Value), "\n")
		j.PrintErrf("%s: %s\n", ret.ID, reason)
	case j.held != nil:
		j.held.Set(ret.ID, ret.Value)
		if ret.Out == "highstate" {
			j.heldOutputter = ret.Out
		}
	case j.progress:
	case j.batched() && ret.Silent && j.jid == "":
		j.Linef("Minion %s did not respond. No job will be sent.", ret.ID)
	case j.batched() && !ret.Silent:
		j.Print(value.DictOf("retcode", ret.Retcode, "jid", ret.JID, ret.ID, ret.Value), ret.Out, 0)
	default:
		j.Print(value.DictOf(ret.ID, ret.Value), ret.Out, ret.Retcode)
	}
	return nil
}

func (j *job) idle() error {
	if j.progress && cli.IsTerminal(j.ErrOrStderr()) {
		j.PrintErr(j.tally.bar(), "\r")
	}
	return j.Flush()
}

// abandoned says how to find the returns of a job that the command no longer follows.
func (j *job) abandoned(cause error) error {
	reason := "Exiting gracefully on Ctrl-c"
	if !errors.Is(cause, context.Canceled) {
		reason = "ERROR: " + cause.Error()
	}
	if j.held.Len() > 0 {
		j.Print(j.held, j.heldOutputter, 0)
	}
	return cli.Exit{Code: cli.ExitFailure, Message: fmt.Sprintf("\nThis job's jid is: %s\n%s\n"+
		"The minions may not have all finished running and any remaining minions will return upon completion. "+
		"To look up the return data for this job later, run the following command:\n\nsalt-run jobs.lookup_jid %[1]s", j.jid, reason)}
}

func (j *job) finish() error {
	switch {
	case j.request.Fun == "sys.doc" && !j.static:
		j.printDocs()
	case j.held != nil:
		j.Print(j.held, j.heldOutputter, 0)
	case j.progress:
		j.PrintErrln(j.tally.bar())
	}
	if j.progress || j.CLISummary && j.Output == "" && j.held == nil {
		j.Linef("%s", j.tally.summary(j.verbose))
	}
	if skipped := j.tally.expected - j.tally.returned - len(j.tally.silent); j.request.Failhard && skipped > 0 {
		j.PrintErrln("[ERROR   ] Batch run stopped due to failhard")
	}
	switch {
	case j.tally.returned == 0 && (j.batched() || len(j.tally.silent) == 0):
		return remote.ErrNoReturn
	case j.static && len(j.tally.silent) == 0:
		return nil // as in Salt, the document holds the failures
	case j.batched() && !j.static:
		return cli.ExitWith(j.tally.retcode)
	case j.tally.retcode != 0:
		return cli.Exit{Code: cli.ExitFailure, Message: "ERROR: Minions returned with non-zero exit code"}
	}
	return nil
}

// printDocs shows each function's text once, whichever minions have it.
func (j *job) printDocs() {
	docs := value.NewDict(0)
	for id := range j.held.Named() {
		for name, text := range j.held.Dict(id).Named() {
			if !docs.Has(name) && value.Truth(text) {
				docs.Set(name, text)
			}
		}
	}
	for name, text := range docs.Sorted().Named() {
		if j.Output != "" {
			j.Print(value.DictOf(name, text), "", 0)
		} else {
			j.Linef("%s:\n%s\n", j.Disarm(name), j.Disarm(value.Str(text)))
		}
	}
}
