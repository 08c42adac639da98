package reactor

import (
	"strings"
	"testing"
	"time"

	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/value"
)

func TestThrottleCountsOnlyCallsAndEachSenderApart(t *testing.T) {
	inRig(t, "{% if data['n'] %}\n"+echoData+"{% endif %}", "throttle: 1m", func(r *rig) {
		r.send(0, 1, 2)
		r.fire(event("web2", "app/x", "", "n", 3))
		r.restart()
		r.send(4)
		r.wait(time.Minute)
		r.send(5)
		r.published("1 3 5")
		r.recorded("nothing ran throttled ran throttled ran")
	})
}

func TestKeyJoinsSenders(t *testing.T) {
	inRig(t, echoData, `throttle: 1m, key: "{{ data['n'] % 2 }}"`, func(r *rig) {
		r.send(1, 2)
		r.fire(event("web2", "app/x", "", "n", 3))
		r.published("1 2")
	})
}

func TestDebounceActsOnTheLastEventEvenAfterARestart(t *testing.T) {
	inRig(t, echoData, "debounce: 5s", func(r *rig) {
		for n := range 3 {
			r.send(n)
			r.wait(4 * time.Second)
		}
		r.restart()
		r.published("")
		r.wait(time.Second)
		r.published("2")
		r.restart()
		r.wait(time.Minute)
		r.recorded("debounced debounced ran")
	})
}

func TestAWaitThatAPolicyAsksForDoesNotAgeTheEvent(t *testing.T) {
	inRig(t, echoData, "debounce: 2h", func(r *rig) {
		r.send(1)
		r.wait(2 * time.Hour)
		r.published("1")
	})
}

func TestThreshold(t *testing.T) {
	inRig(t, echoData, "threshold: {count: 3, within: 1m}", func(r *rig) {
		r.send(1, 2)
		r.wait(61 * time.Second)
		r.send(3, 4)
		r.restart()
		r.send(5, 6)
		r.published("5")
		r.recorded("counted counted counted counted ran counted")
	})
}

func TestGather(t *testing.T) {
	file := "all:\n  local.test.echo:\n    - tgt: web1\n    - arg: [\"{{ events | map(attribute='data.n') | join('+') }}\"]\n"
	inRig(t, file, "gather: 10s", func(r *rig) {
		r.send(1, 2)
		r.wait(6 * time.Second)
		r.restart()
		r.send(3)
		r.wait(4 * time.Second)
		r.send(4, 5)
		r.wait(10 * time.Second)
		r.published("1+2+3 4+5")
		r.recorded("gathered gathered ran gathered ran")
	})
}

func TestSerialWaitsForReturnsAcrossARestart(t *testing.T) {
	inRig(t, echoData, "serial: true", func(r *rig) {
		r.send(1, 2, 3)
		r.published("1")
		r.answer(r.jobs()[0])
		r.published("1 2")
		r.restart()
		r.send(4)
		r.published("1 2")
		r.answer(r.jobs()[1])
		r.answer(r.jobs()[2])
		r.published("1 2 3 4")
	})
}

func TestBreakerStaysOpenUntilReset(t *testing.T) {
	inRig(t, echoData, "breaker: {runs: 2, within: 10m}", func(r *rig) {
		r.send(1, 2, 3, 4)
		r.restart()
		r.wait(20 * time.Minute)
		r.send(5)
		r.announced(BreakerTag, 1)
		if closed, err := r.reset(r.Context(), fn.Call{}, resetArgs{"r.sls", "*"}); err != nil || len(closed) != 1 {
			r.Fatalf("reset closed %v, %v", closed, err)
		}
		r.send(6)
		r.published("1 2 6")
		r.recorded("ran ran blocked blocked blocked ran")
	})
}

func TestSenders(t *testing.T) {
	inRig(t, echoData, "senders: 'web2*'", func(r *rig) {
		r.fire(event("web1", "app/x", "", "n", 1), event("web21", "app/x", "", "n", 2), event("", "app/x", "", "n", 3))
		r.published("2")
		r.recorded("refused ran refused")
	})
}

func TestKeysAreForgotten(t *testing.T) {
	inRig(t, echoData, `throttle: 1m, key: "{{ data['n'] }}"`, func(r *rig) {
		r.send(1, 2, 3)
		r.wait(3 * time.Minute)
		r.Reactor.mu.Lock()
		defer r.Reactor.mu.Unlock()
		if len(r.slots) != 0 {
			r.Fatalf("%d keys are still kept", len(r.slots))
		}
	})
}

func TestABadPolicyLeavesTheOldRules(t *testing.T) {
	inRig(t, echoData, "", func(r *rig) {
		for policy, want := range map[string]string{
			"throtle: 1m": "throtle", "throttle: soon": "throttle", "debounce: 1s, gather: 1s": "exclude",
			"breaker: {runs: 0, within: 1m}": "breaker", "threshold: {count: 2}": "within", "senders: 'web* and'": "web",
			"breaker: {runs: 10001, within: 1m}": "10000", "threshold: {count: 10001, within: 1m}": "10000",
		} {
			var cfg config.Common
			cfg.ReactorPolicies = value.DictOf("*", r.yaml("{"+policy+"}"))
			if _, err := r.Configure(&cfg); err == nil || !strings.Contains(err.Error(), want) {
				r.Errorf("%s: %v", policy, err)
			}
		}
		r.send(1)
		r.published("1")
	})
}
