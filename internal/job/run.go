package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"brine/internal/journal"
	"brine/internal/value"
)

// ErrHalt, from Observer.Returned, starts no further minion. Those at work are still awaited.
var ErrHalt = errors.New("halted")

// Plan says how Run spreads a job and waits for it.
type Plan struct {
	// Timeout is how long a minion has before it is asked whether it is still
	// working, and GatherTimeout how long it has to say so. Zero means the master's.
	Timeout, GatherTimeout time.Duration
	// Batch is how many minions run at a time, as a count or a percentage. They go in order of id.
	Batch string
	// BatchWait is the pause before a finished minion's place is filled.
	BatchWait time.Duration
	// Waves starts the next minions only when all before them have finished.
	Waves bool
	// Subset runs the job on this many of the answering minions, drawn at random.
	Subset int
}

// Observer hears how a run goes, in the caller's goroutine. Any field may be nil. An error ends the run.
type Observer struct {
	// Published hears of the job, or of each wave. total counts the minions of the whole run.
	Published func(job *Job, total int) error
	// Returned hears of each minion, silent ones too. In a batch, those that
	// do not answer a ping come first. Listed ids without a key come last.
	Returned func(Return) error
	// Idle is called before each wait.
	Idle func() error
}

// Run publishes a job and waits until each minion has returned or is known to
// be silent. It returns the minions that a halt kept from starting.
func (m *Manager) Run(ctx context.Context, spec Spec, plan Plan, on Observer) (skipped []string, err error) {
	plan.Timeout, plan.GatherTimeout = cmp.Or(plan.Timeout, m.opts.Timeout), cmp.Or(plan.GatherTimeout, m.opts.GatherTimeout)
	r := &run{watch: m.newWatch(), spec: spec, plan: plan, on: on, active: map[string]string{}}
	defer r.close()
	if plan.Batch == "" && plan.Subset == 0 {
		err = r.launch(ctx, spec)
	} else {
		err = r.muster(ctx)
	}
	if err == nil {
		err = r.follow(ctx)
	}
	return r.queue, err
}

type run struct {
	*watch
	spec Spec
	plan Plan
	on   Observer

	queue       []string
	total, size int
	active      map[string]string // the jid of each minion at work
	resting     []time.Time       // when each place that BatchWait holds comes free
	missing     []Return
	halted      bool
}

// muster pings the target and queues the minions that answer.
func (r *run) muster(ctx context.Context) error {
	if _, err := batchSize(r.plan.Batch, 1); err != nil {
		return err
	}
	if r.plan.Subset < 0 {
		return fmt.Errorf("invalid subset %d: give a positive count", r.plan.Subset)
	}
	ping := r.spec
	ping.Fun, ping.Arg, ping.JID, ping.Ret, ping.Extra, ping.Note = "test.ping", nil, "", "", nil, nil
	var down []Return
	job, err := r.manager.poll(ctx, ping, min(r.plan.Timeout, r.plan.GatherTimeout), func(ret Return) {
		if ret.Silent {
			ret.Absent = true
			down = append(down, ret)
		} else {
			r.queue = append(r.queue, ret.ID)
		}
	})
	if err != nil {
		return err
	}
	r.noteMissing(job)
	if r.plan.Subset > 0 && len(r.queue) >= r.plan.Subset {
		rand.Shuffle(len(r.queue), func(i, j int) { r.queue[i], r.queue[j] = r.queue[j], r.queue[i] })
		r.queue, down, r.missing = r.queue[:r.plan.Subset], nil, nil
	}
	slices.Sort(r.queue)
	r.total = len(r.queue)
	r.size, _ = batchSize(r.plan.Batch, r.total)
	return r.report(down)
}

func batchSize(batch string, minions int) (int, error) {
	text := strings.TrimSpace(batch)
	if text == "" {
		return minions, nil
	}
	if number := strings.Trim(text, "%"); number != text {
		if percent, err := strconv.ParseFloat(number, 64); err == nil && percent > 0 {
			return max(1, int(math.Min(percent, 100)*float64(minions)/100)), nil
		}
	} else if count, err := strconv.Atoi(text); err == nil && count > 0 {
		return count, nil
	}
	return 0, fmt.Errorf("invalid batch size %q: give a positive count or percentage, such as 3 or 10%%", batch)
}

func (r *run) launch(ctx context.Context, spec Spec) error {
	job, err := r.start(ctx, spec, r.plan.Timeout, r.plan.GatherTimeout)
	if err != nil {
		return err
	}
	r.noteMissing(job)
	if r.total > 0 {
		for _, id := range job.Minions {
			r.active[id] = job.JID
		}
	}
	if r.on.Published == nil {
		return nil
	}
	return r.on.Published(job, max(r.total, len(job.Minions)))
}

func (r *run) noteMissing(job *Job) {
	for _, id := range job.Missing {
		r.missing = append(r.missing, silence(job.JID, id, false))
	}
}

func (r *run) more() bool { return len(r.queue) > 0 && !r.halted }

// fill starts queued minions in the free places, and returns when a resting place comes free.
func (r *run) fill(ctx context.Context) (alarm <-chan time.Time, err error) {
	for r.more() {
		for len(r.resting) > 0 && !time.Now().Before(r.resting[0]) {
			r.resting = r.resting[1:]
		}
		taken := len(r.active) + len(r.resting)
		if taken >= r.size || r.plan.Waves && taken > 0 {
			if len(r.resting) > 0 {
				alarm = time.After(time.Until(r.resting[0]))
			}
			break
		}
		wave := r.queue[:min(r.size-taken, len(r.queue))]
		spec := r.spec
		spec.Tgt, spec.TgtType, spec.Delimiter, r.spec.JID = value.ListFrom(wave), "list", "", ""
		if err := r.launch(ctx, spec); errors.Is(err, ErrNoMinions) { // their keys were deleted meanwhile
			r.noteMissing(&Job{Job: &journal.Job{}, Missing: wave})
		} else if err != nil {
			return nil, err
		}
		r.queue = r.queue[len(wave):]
	}
	return alarm, nil
}

func (r *run) follow(ctx context.Context) error {
	for {
		alarm, err := r.fill(ctx)
		if err != nil {
			return err
		}
		if !r.busy() && !r.more() {
			return r.report(r.missing)
		}
		if r.on.Idle != nil {
			if err := r.on.Idle(); err != nil {
				return err
			}
		}
		returns, ended, err := r.next(ctx, alarm)
		if err != nil {
			return err
		}
		if err := r.report(returns); err != nil {
			return err
		}
		for _, job := range ended {
			for _, id := range job.Minions {
				r.vacate(id, job.JID)
			}
		}
	}
}

func (r *run) vacate(id, jid string) {
	if working, ok := r.active[id]; ok && working == jid {
		delete(r.active, id)
		r.resting = append(r.resting, time.Now().Add(r.plan.BatchWait))
	}
}

func (r *run) report(returns []Return) error {
	for _, ret := range returns {
		r.vacate(ret.ID, ret.JID)
		if r.on.Returned == nil {
			continue
		}
		if err := r.on.Returned(ret); errors.Is(err, ErrHalt) {
			r.halted = true
		} else if err != nil {
			return err
		}
	}
	return nil
}
