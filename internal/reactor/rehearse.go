package reactor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/pattern"
	"brine/internal/proto"
	"brine/internal/reaction"
	"brine/internal/value"
)

// maxDifferences bounds what a replay lists.
const maxDifferences = 1000

type testArgs struct {
	Tag    string      `salt:"tag" doc:"The event's tag; with since, a glob on tags."`
	Data   *value.Dict `salt:"data" doc:"The event's data, as salt-run state.event shows it."`
	Sender string      `salt:"sender" doc:"The sending minion; by default the data's id."`
	Since  bind.Moment `salt:"since" doc:"Replay the events of this duration, or from this time on."`
}

type rehearsal struct {
	File     string          `salt:"file"`
	Rendered string          `salt:"rendered,omitempty"`
	Calls    []reaction.Call `salt:"calls"`
	Error    string          `salt:"error,omitempty"`
	Refused  bool            `salt:"refused_by_senders,omitempty"`
}

func (r *Reactor) test(ctx context.Context, _ fn.Call, a testArgs) (fn.Result, error) {
	if !a.Since.IsZero() {
		differences, err := r.replay(ctx, cmp.Or(a.Tag, "*"), a.Since)
		return fn.Result{Value: bind.From(differences)}, err
	}
	if a.Tag == "" {
		return fn.Result{}, fn.Invalidf("give a tag, or since")
	}
	data := a.Data.Copy()
	if a.Sender != "" {
		data.Set("id", a.Sender)
	}
	rehearsals := r.rehearse(ctx, reaction.Event{Tag: a.Tag, Sender: data.Text("id"), Data: value.Freeze(data)}, true)
	result := fn.Result{Value: value.DictOf("tag", a.Tag, "files", bind.From(rehearsals))}
	if slices.ContainsFunc(rehearsals, func(one rehearsal) bool { return one.Error != "" }) {
		result.Retcode = 1
	}
	return result, nil
}

func (r *Reactor) rehearse(ctx context.Context, e reaction.Event, withText bool) (rehearsals []rehearsal) {
	rules := r.rulebook.current.Load()
	for _, file := range r.files(ctx, rules.index.Match(e.Tag)) {
		call := r.opts.NewCall()
		call.Test = true
		compiled, err := r.opts.Compiler.Compile(ctx, call, file, []reaction.Event{e})
		one := rehearsal{File: file, Calls: compiled.Calls, Refused: !r.hears(rules.policy(file), e.Sender)}
		if withText && compiled.Text != nil {
			one.Rendered = strings.TrimSpace(compiled.Text())
		}
		if err != nil {
			one.Error = err.Error()
		}
		rehearsals = append(rehearsals, one)
	}
	return rehearsals
}

type comparison struct {
	Events      int          `salt:"events"`
	Different   int          `salt:"different"`
	Differences []difference `salt:"differences"`
}

// difference is a file whose calls for a stored event are not the ones that it asked for then.
type difference struct {
	Event int64    `salt:"event"`
	Time  string   `salt:"time"`
	Tag   string   `salt:"tag"`
	File  string   `salt:"file"`
	Then  []string `salt:"then"`
	Now   []string `salt:"now"`
}

func (r *Reactor) replay(ctx context.Context, tags string, from bind.Moment) (c comparison, err error) {
	before, err := r.opts.Store.Before(from.Time)
	if err != nil {
		return c, err
	}
	head := r.opts.Store.Head()
	for e, err := range r.opts.Store.Events(before) {
		if err = cmp.Or(err, ctx.Err()); err != nil || e.Seq > head {
			return c, err
		}
		if !pattern.MatchGlob(tags, e.Tag) || isOwnRun(e) {
			continue
		}
		differences, err := r.compare(ctx, e)
		if err != nil {
			return c, err
		}
		c.Events, c.Different = c.Events+1, c.Different+len(differences)
		c.Differences = append(c.Differences, differences[:min(len(differences), maxDifferences-len(c.Differences))]...)
	}
	return c, nil
}

// conduct is what a file asked for, in words and in a form that compares.
type conduct struct {
	words   []string
	digests []int64
}

func conductOf(calls []recordedCall, failure string) (c conduct) {
	if failure != "" && len(calls) == 0 {
		return conduct{[]string{"fails: " + failure}, []int64{0}}
	}
	for _, call := range calls {
		c.words, c.digests = append(c.words, call.Function+" on "+call.Target), append(c.digests, call.Digest)
	}
	return c
}

func (r *Reactor) compare(ctx context.Context, e *journal.Event) (differences []difference, err error) {
	records, err := r.recordsOf(e.Seq)
	then, now := map[string]conduct{}, map[string]conduct{}
	var files, incomparable []string
	for _, rec := range records {
		if len(rec.With) > 0 || rec.Outcome == Expired && len(rec.Calls) == 0 {
			incomparable = append(incomparable, rec.File) // it saw several events, or was never rendered
		}
		if rec.Outcome != Failed {
			rec.Reason = ""
		}
		files, then[rec.File] = append(files, rec.File), conductOf(rec.Calls, rec.Reason)
	}
	if len(r.rulebook.current.Load().index.Match(e.Tag)) > 0 {
		for _, one := range r.rehearse(ctx, seen(e), false) {
			if one.Refused {
				continue
			}
			c := conductOf(summarise(one.Calls, e.Sender), one.Error)
			for i, call := range one.Calls {
				c.words[i] += " with " + fn.JoinArgs(call.Args, call.Kwargs).String()
			}
			files, now[one.File] = append(files, one.File), c
		}
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		if !slices.Equal(then[file].digests, now[file].digests) && !slices.Contains(incomparable, file) {
			differences = append(differences, difference{e.Seq, proto.Stamp(e.Stamp), e.Tag, file, then[file].words, now[file].words})
		}
	}
	return differences, err
}
