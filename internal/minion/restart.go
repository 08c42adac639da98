package minion

import (
	"context"
	"time"

	"brine/internal/value"
)

// restartPatience is how long a restart that salt-call asks for waits for the running jobs.
const restartPatience = 15 * time.Minute

// Restart implements saltutil.Process. The minion serves on until the job that asks has
// returned, so that a state run may ask early. salt-call may be the work of any running job.
func (m *Minion) Restart(ctx context.Context, bySystemd bool) {
	asker, running := ctx.Value(jobKey{}).(*job)
	others := m.jobs.all()
	go func() {
		if running {
			<-asker.done
		} else {
			awaitJobs(others, restartPatience)
		}
		if !bySystemd {
			m.stop(ErrRestart)
		} else if m.jobs.open() {
			m.restartUnit()
		}
	}()
}

func awaitJobs(jobs []*job, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, j := range jobs {
		await(ctx, j.done)
	}
}

func (m *Minion) restartUnit() {
	result, err := m.call(context.Background(), "service.restart", []any{"salt-minion"}, value.DictOf("no_block", true))
	if err != nil || result.Retcode != 0 {
		m.log.Error("The unit salt-minion was not restarted", "err", err)
	}
}
