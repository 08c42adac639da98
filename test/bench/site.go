package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"brine/internal/codec"
	"brine/internal/value"
	"brine/test/harness"
	"brine/test/swarm"
)

const (
	master = harness.Master
	// minion is the one real minion of a lab.
	minion = "web1"
	// patience bounds every wait.
	patience = 5 * time.Minute
)

// site is a lab that runs one side's programs.
type site struct {
	*harness.Lab
	ctx    context.Context
	python bool
	bus    *listener
	swarm  *swarm.Swarm

	// size multiplies the input of a row that grows.
	size       int
	samples    int
	commandCPU time.Duration
}

func newSite(ctx context.Context, b *bench, python bool) (*site, error) {
	dir, err := os.MkdirTemp("", "brine-bench")
	if err != nil {
		return nil, err
	}
	s := &site{ctx: ctx, python: python, size: 1}
	if s.Lab, err = harness.NewLab(dir, pick(s, b.bin, b.peer)); err != nil {
		return nil, err
	}
	s.bus = listen(ctx, s.Path(master, "root/var/run/salt/master/master_event_pub.ipc"))
	return s, nil
}

// pick gives each side its own value. Only counts of repetitions and pauses may differ.
func pick[T any](s *site, brine, python T) T {
	if s.python {
		return python
	}
	return brine
}

func (s *site) name() string { return pick(s, "Brine", "Python") }

func (s *site) close(keep bool) error {
	s.bus.close()
	err := s.Close()
	if s.swarm != nil {
		s.swarm.Close()
	}
	if keep {
		log.Printf("kept %s", s.Dir)
		return err
	}
	return errors.Join(err, os.RemoveAll(s.Dir))
}

// write takes pairs of a path and its text, in which @LAB@ is the lab's directory.
func (s *site) write(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		check(s.Write(pair[0], strings.ReplaceAll(pair[1], "@LAB@", s.Dir)))
	}
}

func (s *site) pkiDir() string { return s.Path(master, "root/etc/salt/pki/master") }

// until polls for what no event announces.
func (s *site) until(what string, pause time.Duration, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); s.sleep(pause) {
		require(time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func (s *site) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
		check(s.ctx.Err())
	}
}

func (s *site) startMaster() {
	check(s.Launch(master))
	s.until("the master's bus", time.Millisecond, s.bus.connected.Load)
}

func (s *site) startMinion() {
	started := s.bus.expect(1, tagIs("salt/minion/"+minion+"/start"))
	check(s.Launch(minion))
	started.wait()
}

// newSwarm makes the lab's simulated minions, with their keys accepted.
func (s *site) newSwarm(count int, stock bool) {
	s.swarm = must(swarm.New(swarm.Options{Masters: []string{s.Address()}, Dir: s.Path("swarm"), Count: count, Stock: stock}))
	check(s.swarm.Accept(s.pkiDir()))
}

// join signs the swarm in, a few at a time, so that Python Salt's queue never outlasts a request.
func (s *site) join() {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	check(s.swarm.Join(ctx, 50))
}

// try runs one of Salt's commands, and returns its output and how long it took.
func (s *site) try(program string, args ...string) (string, time.Duration, error) {
	check(s.ctx.Err())
	owner := master
	if program == "salt-call" {
		owner = minion
	}
	var stdout, stderr bytes.Buffer
	cmd := s.Command(owner, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	check(cmd.Start())
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	err := cmd.Wait()
	took := time.Since(began)
	s.commandCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if err != nil {
		return stdout.String() + stderr.String(), took, err
	}
	return stdout.String(), took, nil
}

// run is try for a command that must succeed.
func (s *site) run(program string, args ...string) (string, time.Duration) {
	output, took, err := s.try(program, args...)
	require(err == nil, "%s %.200q: %v\n%.2000s", program, args, err, output)
	return output, took
}

// data runs a command with JSON output.
func (s *site) data(program string, args ...string) (*value.Dict, time.Duration) {
	output, took := s.run(program, append([]string{"--out=json"}, args...)...)
	dict, ok := must(codec.LoadJSON(output)).(*value.Dict)
	require(ok, "%s %q printed %.2000s", program, args, output)
	return dict, took
}

// printing times a command whose output must hold a text so many times.
func (s *site) printing(want string, count int, program string, args ...string) time.Duration {
	output, took := s.run(program, args...)
	found := strings.Count(output, want)
	require(found == count, "%s %.200q printed %q %d times, not %d:\n%.2000s", program, args, want, found, count, output)
	return took
}

// medianOf takes so many samples.
func (s *site) medianOf(count int, sample func() time.Duration) float64 {
	return s.medianWhile(func(taken int) bool { return taken < count }, sample)
}

// median samples for a second, after one run to warm up. A first run that takes longer than two is the figure.
func (s *site) median(sample func() time.Duration) float64 {
	if first := sample(); first > 2*time.Second {
		s.samples++
		return first.Seconds()
	}
	s.samples++
	deadline := time.Now().Add(time.Second)
	return s.medianWhile(func(taken int) bool { return taken == 0 || taken < 51 && time.Now().Before(deadline) }, sample)
}

func (s *site) medianWhile(more func(taken int) bool, sample func() time.Duration) float64 {
	var samples []time.Duration
	for more(len(samples)) {
		samples = append(samples, sample())
	}
	s.samples += len(samples)
	slices.Sort(samples)
	return samples[(len(samples)-1)/2].Seconds()
}

// command is the measure of a command whose output must hold a text so many times.
func command(want string, count int, program string, args ...string) func(*site) float64 {
	return func(s *site) float64 {
		return s.median(func() time.Duration { return s.printing(want, count, program, args...) })
	}
}
