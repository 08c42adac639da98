package master

import (
	"brine/internal/keyring"
	"brine/internal/runner"
	"brine/internal/wheel"
)

func (m *Master) wireRunners() {
	runners := &runner.Module{
		Config: m.cfg, Store: m.store, Bus: m.bus, Jobs: m.jobs, Runs: m.runs, Inventory: m.inventory,
		Roots: m.roots, Fleet: carrier{m}, Execute: m.execute, Log: m.log,
	}
	m.runs.Runners.Add(runners.Funcs()...)
	m.runs.Runners.Add(m.compatRunner())
	admin := &wheel.Module{Config: m.cfg, Keys: keyring.Ring{Dir: m.keys}, KeysChanged: m.keysChanged, Present: m.present}
	m.runs.Wheel.Add(admin.Funcs()...)
}
