package master

import (
	"context"

	"brine/internal/runner"
	"brine/internal/schedule"
)

// wireSchedule runs the runners of the schedule option. Each run is a job, with its events.
func (m *Master) wireSchedule() error {
	scheduler := schedule.New(schedule.Options{Log: m.log, Run: m.runScheduled})
	scheduler.SetConfig(m.cfg.Schedule)
	m.duties = append(m.duties, scheduler.Run)
	m.reloaders = append(m.reloaders, func() {
		fresh, err := m.cfg.Reload()
		if err != nil {
			m.log.Error("Schedule stays as it was", "err", err)
			return
		}
		scheduler.SetConfig(fresh.Schedule)
	})
	return nil
}

func (m *Master) runScheduled(ctx context.Context, job schedule.Job) {
	run, err := m.runs.Launch(ctx, runner.Spec{Fun: job.Function, Args: job.Args, Kwargs: job.Kwargs, User: m.cfg.User})
	if err != nil {
		if ctx.Err() == nil {
			m.log.Error("Scheduled job did not start", "job", job.Name, "fun", job.Function, "err", err)
		}
		return
	}
	select {
	case <-run.Done():
	case <-ctx.Done():
	}
}
