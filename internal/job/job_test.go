package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/journal"
)

// story runs a job on all and tells what happened, with the seconds since the start.
func (f *fleet) story(plan Plan, haltOnFailure bool) string {
	began := time.Now()
	var lines []string
	tell := func(what string) { lines = append(lines, fmt.Sprint(time.Since(began).Seconds(), " ", what)) }
	skipped, err := f.Run(f.t.Context(), Spec{Tgt: "*", Fun: "work"}, plan, Observer{
		Published: func(job *Job, _ int) error {
			tell(fmt.Sprint(job.Minions))
			return nil
		},
		Returned: func(ret Return) error {
			first, _, _ := strings.Cut(fmt.Sprint(ret.Value), "\n")
			if tell(ret.ID + " " + strings.TrimPrefix(first, "Minion did not return. ")); haltOnFailure && ret.Failed() {
				return ErrHalt
			}
			return nil
		},
	})
	f.check(err)
	if len(skipped) > 0 {
		tell(fmt.Sprint("skipped ", skipped))
	}
	return strings.Join(lines, "; ")
}

func TestRun(t *testing.T) {
	const s = time.Second
	trio := func() map[string]*minion {
		return map[string]*minion{"a": {work: s, retcode: 1}, "b": {work: 3 * s}, "c": {work: s + s/2}}
	}
	for name, c := range map[string]struct {
		minions map[string]*minion
		plan    Plan
		halt    bool
		meddle  func(*fleet)
		want    string
	}{
		"long work is awaited": {minions: map[string]*minion{"a": {work: 101 * s}, "p": {python: true, work: 202 * s}},
			want: "0 [a p]; 101 a done; 202 p done"},
		"down and frozen": {minions: map[string]*minion{"a": {down: true}, "b": {frozen: true}},
			want: "0 [a b]; 5 a [Not connected]; 15 b [No response]"},
		"a death ends a long timeout": {minions: map[string]*minion{"a": {work: 999 * s}}, plan: Plan{Timeout: 600 * s},
			meddle: func(f *fleet) { time.Sleep(7 * s); f.kill("a") }, want: "0 [a]; 17 a [Not connected]"},
		"a Python minion dies": {minions: map[string]*minion{"p": {python: true, work: 999 * s}},
			meddle: func(f *fleet) { time.Sleep(7 * s); f.kill("p") }, want: "0 [p]; 20 p [No response]"},
		"a minion that connects in time gets the job": {minions: map[string]*minion{"a": {down: true, work: s}},
			meddle: func(f *fleet) { time.Sleep(2 * s); f.bringUp("a") }, want: "0 [a]; 3 a done"},
		"a batch slides":    {minions: trio(), plan: Plan{Batch: "2"}, want: "0 [a b]; 1 a done; 1 [c]; 2.5 c done; 3 b done"},
		"waves do not":      {minions: trio(), plan: Plan{Batch: "67%", Waves: true}, want: "0 [a b]; 1 a done; 3 b done; 3 [c]; 4.5 c done"},
		"batch wait":        {minions: trio(), plan: Plan{Batch: "1%", BatchWait: 2 * s}, want: "0 [a]; 1 a done; 3 [b]; 6 b done; 8 [c]; 9.5 c done"},
		"a halt":            {minions: trio(), plan: Plan{Batch: "2"}, halt: true, want: "0 [a b]; 1 a done; 3 b done; 3 skipped [c]"},
		"a subset is alive": {minions: map[string]*minion{"a": {down: true}, "b": {work: s}}, plan: Plan{Subset: 1}, want: "5 [b]; 6 b done"},
		"a batch names the silent": {minions: map[string]*minion{"a": {down: true}, "b": {work: s}}, plan: Plan{Batch: "1"},
			want: "5 a [Not connected]; 5 [b]; 6 b done"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, c.minions)
				if c.meddle != nil {
					go c.meddle(f)
				}
				if got := f.story(c.plan, c.halt); got != c.want || f.Pending() != 0 {
					t.Errorf("got  %s\nwant %s\n%d jobs are still followed", got, c.want, f.Pending())
				}
			})
		})
	}
}

func TestBadPlansPublishNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, map[string]*minion{"a": {}})
		for _, plan := range []Plan{{Batch: "0"}, {Batch: "-1"}, {Batch: "x%"}, {Batch: "NaN%"}, {Batch: "1.5"}, {Subset: -1}} {
			if _, err := f.Run(t.Context(), Spec{Tgt: "*", Fun: "work"}, plan, Observer{}); err == nil || f.opts.Store.Head() != 0 {
				t.Errorf("%+v: %v", plan, err)
			}
		}
		if _, err := f.Run(t.Context(), Spec{Tgt: "nobody", Fun: "work"}, Plan{}, Observer{}); !errors.Is(err, ErrNoMinions) {
			t.Error(err)
		}
	})
}

func TestADurableJobOutlivesTheMasterAndThenExpires(t *testing.T) {
	for _, python := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, map[string]*minion{"back": {down: true, python: python}, "gone": {down: true, python: python}})
			for _, id := range []string{"back", "gone"} {
				_, err := f.Manager.Publish(t.Context(), Spec{Tgt: id, Fun: "work", Deadline: time.Now().Add(time.Hour), Cause: journal.Cause{Event: 9}})
				f.check(err)
			}
			f.stop()
			outcomes := make(chan Outcome, 9)
			f.start(func(_ *journal.Group, outcome Outcome) { outcomes <- outcome })
			time.Sleep(30 * time.Minute)
			f.bringUp("back")
			first, second := <-outcomes, <-outcomes
			f.bringUp("back")
			f.bringUp("gone")
			synctest.Wait()
			if !slices.Equal(first.Succeeded, []string{"back"}) || first.Cause.Event != 9 || !slices.Equal(second.Expired, []string{"gone"}) ||
				!slices.Equal(f.started(), []string{"back"}) {
				t.Errorf("python %v: %+v, %+v, ran %v", python, first, second, f.started())
			}
			f.stop()
			if f.start(nil); f.Pending() != 0 {
				t.Error("an ended job came back")
			}
		})
	}
}

func TestADurableJobWaitsForAMinionThatOnlySeemsConnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cutOff := &minion{frozen: true}
		f := newFleet(t, map[string]*minion{"a": cutOff})
		_, err := f.Manager.Publish(t.Context(), Spec{Tgt: "a", Fun: "work", Deadline: time.Now().Add(time.Hour)})
		f.check(err)
		time.Sleep(30 * time.Minute)
		f.mu.Lock()
		cutOff.frozen = false
		f.mu.Unlock()
		f.bringUp("a")
		if time.Sleep(time.Second); !slices.Equal(f.started(), []string{"a"}) || f.Pending() != 0 {
			t.Error("ran", f.started(), "pending", f.Pending())
		}
	})
}

func TestAdmitKnowsReturnsAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, map[string]*minion{"a1": {}, "a2": {down: true}, "b": {}})
		_, err := f.Manager.Publish(t.Context(), Spec{Tgt: "a*", Fun: "test.ping", JID: "mine"})
		f.check(err)
		synctest.Wait()
		f.stop()
		f.start(nil)
		got := []error{f.Admit("mine", "a1"), f.Admit("mine", "a2"), f.Admit("mine", "a2"), f.Admit("mine", "b"), f.Admit("other", "a1")}
		if !slices.Equal(got, []error{ErrRepeated, nil, ErrRepeated, ErrNotTargeted, ErrUnknownJob}) {
			t.Error(got)
		}
		if _, err := f.AllotJID("mine"); err == nil {
			t.Error("a jid was given out twice")
		}
	})
}
