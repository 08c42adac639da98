package reactor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/journal"
	"brine/internal/value"
)

// slowForWeb1 is a reaction whose template takes a minute for web1's events.
func slowForWeb1(r *rig) {
	r.funcs.Add(fn.Def("test.sleep", "", func(ctx context.Context, _ fn.Call, _ fn.None) (string, error) {
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
		return "", ctx.Err()
	}))
	r.write("r.sls", "{% if data['id'] == 'web1' %}{{ salt['test.sleep']() }}{% endif %}\n"+echoData)
}

func TestASlowSenderKeepsItsOrderAndDelaysNoOther(t *testing.T) {
	inRig(t, "", "", func(r *rig) {
		slowForWeb1(r)
		r.send(1, 2)
		r.fire(event("web2", "app/x", "", "n", 3))
		r.published("3")
		r.wait(2 * time.Minute)
		r.published("3 1 2")
	})
}

func TestAStopInMidRenderLosesAndRepeatsNothing(t *testing.T) {
	inRig(t, "", "", func(r *rig) {
		slowForWeb1(r)
		r.send(1)
		r.fire(event("web2", "app/x", "", "n", 2))
		r.wait(10 * time.Second)
		r.restart()
		r.wait(time.Minute)
		r.published("2 1")
		r.recorded("ran ran")
	})
}

func TestAgeIsTimeInTheSpoolPlusTimeOnTheMaster(t *testing.T) {
	inRig(t, "", "max_age: 10m", func(r *rig) {
		slowForWeb1(r)
		var events []*journal.Event
		for n, age := range []time.Duration{11 * time.Minute, 0, 9*time.Minute + 30*time.Second, 7 * time.Minute} {
			events = append(events, event("web1", "app/x", "", "n", n))
			events[n].Age = age
		}
		r.fire(events...)
		r.wait(2 * time.Minute)
		r.published("1 3")
	})
}

func TestAJobForAMinionThatStaysAwayExpires(t *testing.T) {
	inRig(t, echoData, "max_age: 10m", func(r *rig) {
		r.offline = true
		r.send(1)
		r.recorded("ran")
		r.wait(11 * time.Minute)
		r.recorded("expired")
	})
}

func TestAFailureNamesFileLineAndCause(t *testing.T) {
	for file, want := range map[string]string{
		"\n\n{{ data['nope'] }}":                             "3 nope",
		"a:\n  local.test.ping:\n    - arg: [1]":             "2 needs tgt",
		"a:\n  local.test.ping:\n    - tgt: db*":             "2 no minion matches db*",
		"# one\na:\n  runner.no.such: []":                    "3 runner.no.such is not available",
		"a:\n  file.managed:\n    - name: x":                 "2 must start with local",
		"a:\n  local.test.ping:\n    - tgt: web1\n   - x: 1": " ",
	} {
		inRig(t, file, "", func(r *rig) {
			r.send(1)
			got := r.announced(ErrorTag, 1)[0]
			line, cause, _ := strings.Cut(want, " ")
			if got.Text("file") != r.dir+"/r.sls" || got.Int("line") == 0 || !strings.Contains(got.Text("cause"), cause) || !strings.HasPrefix(value.Str(got.Get("line")), line) {
				r.Errorf("%q gave %v, want %s", file, got, want)
			}
		})
	}
}

func TestEventTextThatAPythonMinionWouldReadAsAKeywordFails(t *testing.T) {
	inRig(t, echoData, "", func(r *rig) {
		r.send("runas=root")
		r.recorded("failed")
		r.opts.Jobs.Connected("web1")
		r.send("runas=root")
		if args, kwargs := fn.SplitArgs(r.jobs()[0].List("arg").Items()); args[0] != "runas=root" || kwargs.Len() > 0 {
			r.Fatalf("the minion gets %v and %v", args, kwargs)
		}
	})
}

func TestTraceGoesFromTheFirstCauseToEveryEffect(t *testing.T) {
	inRig(t, echoData, "", func(r *rig) {
		r.send(1)
		r.fire(event("web1", "app/y", r.lastJID(), "n", 2))
		r.answer(r.jobs()[0])
		root, err := r.trace(r.Context(), fn.Call{}, traceArgs{r.lastJID()})
		r.check(err)
		var draw func(traced) string
		draw = func(node traced) string {
			text := node.Kind + ":" + node.Outcome
			for _, effect := range node.Effects {
				text += "(" + draw(effect) + ")"
			}
			return text
		}
		if got, want := draw(root), "event:(reaction:ran(job:succeeded(event:(reaction:ran(job:pending)))(return:succeeded)))"; got != want {
			r.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func TestReplayShowsWhereTodaysRulesDiffer(t *testing.T) {
	inRig(t, echoData, "", func(r *rig) {
		began := bind.Moment{Time: time.Now()}
		r.send(1, 2, 3)
		r.write("r.sls", "{% if data['n'] != 2 %}\n"+echoData+"{% endif %}")
		c, err := r.replay(r.Context(), "app/*", began)
		r.check(err)
		if got := fmt.Sprint(c.Events, c.Different, c.Differences[0].Then, c.Differences[0].Now); got != "3 1 [local.test.echo on web1] []" {
			r.Fatal(got)
		}
		r.published("1 2 3")
	})
}
