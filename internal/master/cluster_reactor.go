package master

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"brine/internal/cluster"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/reaction"
	"brine/internal/reactor"
	"brine/internal/render"
	"brine/internal/runner"
	"brine/internal/value"
)

// The leader's reactor takes every decision, so that order, policies and loop
// detection are those of a single master. The members take turns at the work
// around it: rendering reaction files, and carrying out the runs that they ask for.

// helpTimeout is how long the leader waits for another member before it does the work itself.
const helpTimeout = 3 * time.Second

const (
	renderQuestion  cluster.Question[renderRequest, renderResult] = "render"
	runQuestion     cluster.Question[runRequest, bool]            = "run"
	forwardQuestion cluster.Question[runRequest, forwardResult]   = "forward"
)

type renderRequest struct {
	File   string           `salt:"file"`
	Events []reaction.Event `salt:"events"`
}

type renderResult struct {
	Calls []renderedCall `salt:"calls"`
	// Cause is empty unless it failed.
	Cause string `salt:"cause"`
	File  string `salt:"file"`
	Line  int    `salt:"line"`
}

type renderedCall struct {
	Call    reaction.Call `salt:"call"`
	Line    int           `salt:"line"`
	Guarded []int         `salt:"guarded"`
}

type runRequest struct {
	Wheel  bool        `salt:"wheel"`
	Fun    string      `salt:"fun"`
	Args   []any       `salt:"args"`
	Kwargs *value.Dict `salt:"kwargs"`
	JID    string      `salt:"jid"`
	Offer  value.Bytes `salt:"offer"`
}

type forwardResult struct {
	Value any `salt:"value"`
}

// shares is the state of the sharing.
type shares struct {
	renderTurn, runTurn atomic.Uint64
	// rendered and ran count this master's part.
	rendered, ran atomic.Int64

	mu sync.Mutex
	// awaited holds what to do when a run ends, on whichever master.
	awaited map[string]func()
}

func (s *shares) await(jid string, ended func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == nil {
		s.awaited = map[string]func(){}
	}
	s.awaited[jid] = ended
}

func (s *shares) forget(jid string) (ended func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended = s.awaited[jid]
	delete(s.awaited, jid)
	return ended
}

func (s *shares) hearEnding(event *journal.Event) {
	if event.Sender == "" && strings.HasSuffix(event.Tag, "/"+event.Cause.JID+"/ret") {
		if ended := s.forget(event.Cause.JID); ended != nil {
			ended()
		}
	}
}

// shareReactor changes the options of a single master's reactor.
func (s *membership) shareReactor(opts *reactor.Options) {
	const waitingForOthers = 4
	opts.Workers *= waitingForOthers
	opts.Compile, opts.AwaitRun, opts.Runs = s.renderAnywhere, s.awaitRun, sharedRuns{reactionRuns{s.runs}, s}
	s.runs.Forward = s.forward
}

func (s *membership) answerForReactor() error {
	return errors.Join(renderQuestion.Answer(s.member, s.renderFor), runQuestion.Answer(s.member, s.runFor), forwardQuestion.Answer(s.member, s.answerForwarded))
}

// next returns the member whose turn it is, and whether that is another.
func (s *membership) next(turn *atomic.Uint64) (cluster.Peer, bool) {
	members := s.member.View().Members
	if len(members) == 0 {
		return cluster.Peer{}, false
	}
	peer := members[turn.Add(1)%uint64(len(members))]
	return peer, peer.Term != s.member.Self().Term
}

func (s *membership) renderAnywhere(ctx context.Context, call fn.Call, file string, events []reaction.Event) (compiled reaction.Reaction, err error) {
	peer, other := s.next(&s.shares.renderTurn)
	if !other {
		return s.renderHere(ctx, call, file, events)
	}
	asking, cancel := context.WithTimeout(ctx, helpTimeout)
	defer cancel()
	result, err := renderQuestion.Ask(asking, s.member, peer, renderRequest{file, events})
	if err != nil {
		return s.renderHere(ctx, call, file, events)
	}
	for _, c := range result.Calls {
		c.Call.Line, c.Call.Guarded = c.Line, c.Guarded
		compiled.Calls = append(compiled.Calls, c.Call)
	}
	if result.Cause != "" {
		return compiled, &render.Error{File: result.File, Line: result.Line, Cause: result.Cause}
	}
	return compiled, nil
}

func (s *membership) renderHere(ctx context.Context, call fn.Call, file string, events []reaction.Event) (reaction.Reaction, error) {
	own, err := s.node()
	if err != nil {
		return reaction.Reaction{}, err
	}
	s.shares.rendered.Add(1)
	return reaction.Compiler{Files: own.Files, Renderer: own.Renderer}.Compile(ctx, call, file, events)
}

func (s *membership) renderFor(ctx context.Context, r renderRequest) (result renderResult, err error) {
	own, err := s.node()
	if err != nil {
		return result, err
	}
	for _, event := range r.Events {
		value.Freeze(event.Data)
	}
	compiled, err := s.renderHere(ctx, own.NewCall("", reaction.User), r.File, r.Events)
	for _, c := range compiled.Calls {
		result.Calls = append(result.Calls, renderedCall{c, c.Line, c.Guarded})
	}
	if err != nil {
		failure := reaction.Located(r.File, 0, err)
		result.Cause, result.File, result.Line = failure.Cause, failure.File, failure.Line
	}
	return result, ctx.Err() // a render that the end of the term cut short is no failure of the file
}

// sharedRuns offers each of the reactor's runs to a member. Whoever claims it
// first in the log carries it out, so that none is lost to a member that has died unnoticed.
type sharedRuns struct {
	reactionRuns
	shared *membership
}

func (r sharedRuns) Prepare(g *journal.Group, call reaction.Call, cause journal.Cause) (string, func() error, error) {
	peer, other := r.shared.next(&r.shared.shares.runTurn)
	if !other {
		r.shared.shares.ran.Add(1)
		return r.reactionRuns.Prepare(g, call, cause)
	}
	spec := reactionSpec(call, cause)
	spec.Offered = true
	run, err := r.runs.Prepare(g, spec)
	if err != nil {
		return "", nil, err
	}
	return run.JID, func() error { return r.shared.offer(run, peer) }, nil
}

func (s *membership) offer(run *runner.Run, to cluster.Peer) error {
	ended := make(chan struct{})
	s.shares.await(run.JID, func() { close(ended) })
	request := runRequest{run.Wheel, run.Fun, run.Args, run.Kwargs, run.JID, value.Bytes(run.Offer)}
	asking, cancel := context.WithTimeout(context.Background(), helpTimeout)
	defer cancel()
	if _, err := runQuestion.Ask(asking, s.member, to, request); err != nil {
		if _, err := s.runFor(context.Background(), request); err != nil && !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
	select {
	case <-ended:
	case <-s.member.Done():
		return nil
	}
	ending, err := s.runs.Ending(run.JID)
	if ending == nil {
		return err
	}
	data := ending.Data()
	return runFailure(run.JID, fn.Result{Value: data.Get("return"), Retcode: int(data.Int("retcode"))})
}

func (s *membership) runFor(ctx context.Context, r runRequest) (bool, error) {
	run, err := s.runs.Describe(runner.Spec{Wheel: r.Wheel, Fun: r.Fun, Args: r.Args, Kwargs: r.Kwargs, JID: r.JID, User: reaction.User})
	if err == nil {
		err = s.runs.Claim(ctx, run, []byte(r.Offer))
	}
	if err == nil {
		s.shares.ran.Add(1)
		s.runs.Start(run)
	}
	return err == nil, err
}

func (s *membership) awaitRun(jid string, ended func()) bool {
	s.shares.await(jid, ended)
	_, running, _ := s.runs.OwnerOf(jid)
	if !running {
		s.shares.forget(jid)
	}
	return running
}

// forward gives the leader the runners that read or change what its reactor holds in memory.
func (s *membership) forward(ctx context.Context, run *runner.Run) (result fn.Result, forwarded bool, err error) {
	members := s.member.View().Members
	if run.Wheel || !slices.Contains([]string{"reactor.list", "reactor.add", "reactor.delete", "reactor.reset"}, run.Fun) ||
		len(members) == 0 || members[0].Term == s.member.Self().Term {
		return result, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	answer, err := forwardQuestion.Ask(ctx, s.member, members[0], runRequest{Fun: run.Fun, Args: run.Args, Kwargs: run.Kwargs, JID: run.JID})
	return fn.Result{Value: answer.Value}, true, err
}

func (s *membership) answerForwarded(ctx context.Context, r runRequest) (forwardResult, error) {
	result, err := s.runs.Runners.Call(ctx, fn.Call{JID: r.JID}, r.Fun, r.Args, r.Kwargs)
	return forwardResult{result.Value}, err
}
