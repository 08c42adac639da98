package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"brine/internal/value"
)

func leadStages() []stage {
	return []stage{
		{prepare: preparePair, rows: []row{
			{key: "master-memory", title: "Idle master memory (PSS, all processes)", unit: megabytes, lead: 12, limit: 20, measure: idleMemory(master)},
			{key: "minion-memory", title: "Idle minion memory, with a beacon", unit: megabytes, lead: 6, limit: 13, measure: idleMemory(minion)},
			{key: "ping", title: "`salt web1 test.ping`, whole command", lead: 50, measure: command("True", 1, "salt", minion, "test.ping")},
			{key: "event-send", title: "`salt-call event.send`, whole command", lead: 50, measure: eventSend},
			{key: "repair", title: "File edit to repair, through inotify and `state.apply`", lead: 50, measure: repair},
			{key: "states", title: "200 no-op templated states", lead: 40, grows: true, measure: noOpStates("salt", minion)},
			{key: "orchestrate", title: "Ten-step orchestration", lead: 100, measure: command("Function test.ping ran on web1", 10, "salt-run", "state.orchestrate", "steps")},
			{key: "restart", title: "Master start to a connected minion's first answer", lead: 10, measure: restart},
		}},
		{prepare: joined(50, true), rows: []row{
			{key: "event-to-job", title: "Event to published job", lead: 10, limit: 0.0015, measure: eventToJob},
			{key: "events", title: "Events from 50 stock minions to a listener", unit: perSecond, lead: 25, measure: eventRate},
			{key: "reactions", title: "Reactions, event to return, 50 stock minions", unit: perSecond, lead: 10, measure: reactionRate(100)},
		}},
		{prepare: joined(50, false), brineOnly: true, rows: []row{
			{key: "reactions-own", title: "The same with Brine's minions", unit: perSecond, lead: 100, against: "reactions", measure: reactionRate(600)},
		}},
		{prepare: waiting(1000, true), rows: []row{
			{key: "sign-in", title: "Master CPU for a stock minion's sign-in with pillar", lead: 15, measure: signInCPU},
			{key: "thousand", title: "`salt '*' test.ping`, 1,000 stock minions", lead: 30, measure: pingAll},
		}},
		{prepare: waiting(1000, false), brineOnly: true, rows: []row{
			{key: "sign-in-own", title: "Master CPU for a Brine minion's sign-in with pillar", lead: 15, against: "sign-in", measure: signInCPU},
			{key: "thousand-own", title: "`salt '*' test.ping`, 1,000 Brine minions", lead: 30, against: "thousand", measure: pingAll},
		}},
	}
}

const guardedText = "as it should be\n"

// preparePair starts a master and one real minion, which watches a file.
func preparePair(s *site) {
	s.write(
		"guarded/file", guardedText,
		"srv/salt/guarded.sls", "@LAB@/guarded/file:\n  file.managed:\n    - contents: "+guardedText,
		minion+"/minion.d/beacons.conf", "beacons:\n  inotify:\n    - files:\n        @LAB@/guarded: {mask: [close_write]}\n",
		"master/master.d/reactor.conf", "reactor:\n  - salt/beacon/*/inotify/*: [@LAB@/repair.sls]\n",
		"repair.sls", `{% if data['path'] == '@LAB@/guarded/file' %}
repair:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - arg: [guarded]
{% endif %}`,
		"srv/salt/steps.sls", `{% for n in range(10) %}
step{{ n }}:
  salt.function:
    - name: test.ping
    - tgt: web1
    {% if n %}- require: [salt: step{{ n - 1 }}]{% endif %}
{% endfor %}`)
	s.startMaster()
	s.startMinion()
	s.printing("True", 1, "salt", minion, "test.ping")
}

// idleMemory is taken once the daemons have served a job and rested.
func idleMemory(name string) func(*site) float64 {
	return func(s *site) float64 {
		s.sleep(10*time.Second - s.bus.quietFor())
		return s.memory(name)
	}
}

func eventSend(s *site) float64 {
	return s.median(func() time.Duration {
		arrival := s.bus.expect(1, tagIs("bench/sent"))
		defer arrival.wait()
		return s.printing("True", 1, "salt-call", "event.send", "bench/sent", "n=1")
	})
}

func repair(s *site) float64 {
	path := s.Path("guarded/file")
	watcher := must(fsnotify.NewWatcher())
	defer func() { _ = watcher.Close() }()
	check(watcher.Add(s.Path("guarded")))
	// Fewer than the ten in a row that the reactor takes for a loop. The pauses spread them over Python's one-second poll.
	const edits = 9
	pause := time.Duration(0)
	return s.medianOf(edits, func() time.Duration {
		pause += time.Second / edits
		s.sleep(pick(s, 100*time.Millisecond, pause))
		done, began := s.bus.expect(1, returnOf("state.apply")), time.Now()
		defer done.wait()
		check(os.WriteFile(path, []byte("edited\n"), 0o644))
		for string(must(os.ReadFile(path))) != guardedText {
			require(s.ctx.Err() == nil && time.Since(began) < patience, "the file was not repaired")
			select {
			case <-watcher.Events:
			case <-time.After(time.Second):
			}
		}
		return time.Since(began)
	})
}

// noOpStates takes the command up to the function's name.
func noOpStates(program, first string) func(*site) float64 {
	return func(s *site) float64 {
		count := 200 * s.size
		name := fmt.Sprintf("%s%d", program, count)
		s.write("srv/salt/conf.jinja", "# {{ grains['id'] }}\nport = {{ port }}\n{% for n in range(3) %}worker{{ n }} = on\n{% endfor %}",
			"srv/salt/"+name+".sls", fmt.Sprintf(`{%% for n in range(%d) %%}
@LAB@/managed/%s/{{ n }}.conf:
  file.managed:
    - source: salt://conf.jinja
    - template: jinja
    - makedirs: True
    - mode: '0644'
    - context: {port: {{ 8000 + n }}}
{%% endfor %%}`, count, name))
		s.printing("New file", count, program, first, "state.apply", name)
		return s.median(func() time.Duration {
			return s.printing("is in the correct state", count, program, first, "state.apply", name)
		})
	}
}

// restart publishes pings without waiting for them, since Python Salt loses those that come too soon.
func restart(s *site) float64 {
	return s.medianOf(pick(s, 5, 1), func() time.Duration {
		s.sleep(pick(s, 0, time.Second))
		check(s.Stop(master, syscall.SIGTERM))
		s.sleep(time.Second)
		answer, began := s.bus.expect(1, returnOf("test.ping")), time.Now()
		s.startMaster()
		s.until("an answer", 20*time.Millisecond, func() bool {
			_, _, _ = s.try("salt", "--async", minion, "test.ping")
			return answer.met()
		})
		return answer.wait().Sub(began)
	})
}

// writeFleet gives each minion a pillar of its own, and answers bench/react with a job for the sender.
func writeFleet(s *site) {
	s.write(
		"srv/pillar/top.sls", "base:\n  '*': [common]\n",
		"srv/pillar/common.sls", "name: {{ grains['id'] }}\nntp: [a.example.com, b.example.com]\n{% if grains['role'] == 'db' %}backup: True{% endif %}\n",
		"master/master.d/reactor.conf", "reactor:\n  - bench/react: [@LAB@/react.sls]\n",
		"react.sls", "echo:\n  local.test.echo:\n    - tgt: {{ data['id'] }}\n    - arg: [{{ data['data']['n'] }}]\n")
}

// waiting starts a master that has accepted the keys of a swarm.
func waiting(count int, stock bool) func(*site) {
	return func(s *site) {
		writeFleet(s)
		s.newSwarm(count, stock)
		s.startMaster()
		// Python's master answers only once its workers are up.
		s.until("the master", 100*time.Millisecond, func() bool {
			_, _, err := s.try("salt", "--async", s.swarm.Minions[0].ID, "test.true")
			return err == nil
		})
	}
}

func joined(count int, stock bool) func(*site) {
	return func(s *site) {
		waiting(count, stock)(s)
		s.join()
	}
}

func eventToJob(s *site) float64 {
	return s.medianOf(101, func() time.Duration {
		event := s.bus.expect(1, tagIs("bench/react"))
		job := s.bus.expect(1, func(tag string, data *value.Dict) bool {
			return strings.HasSuffix(tag, "/new") && data.Text("fun") == "test.echo"
		})
		defer s.bus.expect(1, returnOf("test.echo")).wait()
		s.swarm.Minions[0].Fire("bench/react", value.DictOf("n", 0))
		return job.stamp().Sub(event.stamp())
	})
}

// burst has the first minions each fire so many events, and returns how many a second led to an outcome.
func (s *site) burst(minions, each int, tag string, outcome filter) float64 {
	outcomes, began := s.bus.expect(minions*each, outcome), time.Now()
	for n := range each {
		for _, m := range s.swarm.Minions[:minions] {
			m.Fire(tag, value.DictOf("n", n))
		}
	}
	s.samples += minions * each
	return float64(minions*each) / outcomes.wait().Sub(began).Seconds()
}

func eventRate(s *site) float64 {
	return s.burst(len(s.swarm.Minions), pick(s, 2000, 100), "bench/plain", tagIs("bench/plain"))
}

func reactionRate(each int) func(*site) float64 {
	return func(s *site) float64 {
		return s.burst(len(s.swarm.Minions), pick(s, each, 10), "bench/react", returnOf("test.echo"))
	}
}

func (s *site) checkPillars() {
	for _, m := range s.swarm.Minions {
		require(m.Pillar().Text("name") == m.ID, "the pillar of %s is %v", m.ID, m.Pillar())
	}
}

func signInCPU(s *site) float64 {
	cost := s.masterCPU(s.join)
	s.checkPillars()
	s.samples = len(s.swarm.Minions)
	return cost.Seconds() / float64(s.samples)
}

func pingAll(s *site) float64 {
	s.join()
	return command("True", len(s.swarm.Minions), "salt", "*", "test.ping")(s)
}
