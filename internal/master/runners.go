package master

import "brine/internal/runner"

func (m *Master) wireRunners() {
	m.runs.Runners.Add(runner.New(runner.Deps{Bus: m.bus}).Funcs()...)
}
