package saltutil

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"

	"brine/internal/fn"
	"brine/internal/mod/resident"
	"brine/internal/pattern"
	"brine/internal/value"
)

func (m *Module) jobFuncs() []fn.Func {
	const alone = resident.AlsoAlone
	return []fn.Func{
		resident.Def(m.Daemon, alone, "saltutil.running", "List the jobs that are running.", m.running),
		resident.Def(m.Daemon, alone, "saltutil.is_running", "List the running jobs whose function matches a glob.", m.isRunning),
		resident.Def(m.Daemon, alone, "saltutil.find_job", "Return a running job, or an empty mapping.", m.findJob),
		resident.Def(m.Daemon, alone, "saltutil.signal_job", "Send a signal to a job's commands.", m.signalJob),
		resident.Def(m.Daemon, alone, "saltutil.term_job", "End a job, with SIGTERM for its commands.", m.signalOne(syscall.SIGTERM)),
		resident.Def(m.Daemon, alone, "saltutil.kill_job", "End a job, with SIGKILL for its commands.", m.signalOne(syscall.SIGKILL)),
		resident.Def(m.Daemon, alone, "saltutil.term_all_jobs", "End every job, with SIGTERM.", m.signalAll(syscall.SIGTERM)),
		resident.Def(m.Daemon, alone, "saltutil.kill_all_jobs", "End every job, with SIGKILL.", m.signalAll(syscall.SIGKILL)),
	}
}

// others is the running jobs, less the one that asks.
func (m *Module) others(call fn.Call) []*value.Dict {
	if m.Process == nil {
		return nil
	}
	return slices.DeleteFunc(m.Process.Running(), func(job *value.Dict) bool { return job.Text("jid") == call.JID })
}

func (m *Module) running(_ context.Context, call fn.Call, _ fn.None) ([]*value.Dict, error) {
	return m.others(call), nil
}

type functionArgs struct {
	Fun string `salt:"fun,required" doc:"A glob."`
}

func (m *Module) isRunning(_ context.Context, call fn.Call, a functionArgs) ([]*value.Dict, error) {
	return slices.DeleteFunc(m.others(call), func(job *value.Dict) bool { return !pattern.MatchGlob(a.Fun, job.Text("fun")) }), nil
}

type jobArgs struct {
	JID string `salt:"jid,required"`
}

func (m *Module) findJob(_ context.Context, call fn.Call, a jobArgs) (*value.Dict, error) {
	for _, job := range m.others(call) {
		if job.Text("jid") == a.JID {
			return job, nil
		}
	}
	return value.NewDict(0), nil
}

type signalArgs struct {
	jobArgs
	Signal int `salt:"sig,required" doc:"The signal's number."`
}

func (m *Module) signalJob(_ context.Context, _ fn.Call, a signalArgs) (string, error) {
	return m.signal(a.JID, syscall.Signal(a.Signal)), nil
}

func (m *Module) signal(jid string, signal syscall.Signal) string {
	if m.Process == nil || !m.Process.Signal(jid, signal) {
		return ""
	}
	return fmt.Sprintf("Signal %d sent to job %s at pid %d", int(signal), jid, os.Getpid())
}

func (m *Module) signalOne(signal syscall.Signal) func(context.Context, fn.Call, jobArgs) (string, error) {
	return func(_ context.Context, _ fn.Call, a jobArgs) (string, error) { return m.signal(a.JID, signal), nil }
}

func (m *Module) signalAll(signal syscall.Signal) func(context.Context, fn.Call, fn.None) ([]string, error) {
	return func(_ context.Context, call fn.Call, _ fn.None) (reports []string, _ error) {
		for _, job := range m.others(call) {
			reports = append(reports, m.signal(job.Text("jid"), signal))
		}
		return reports, nil
	}
}
