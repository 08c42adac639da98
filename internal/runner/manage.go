package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/value"
)

func (m *Module) manageFuncs() []fn.Func {
	present := fn.Def("manage.list_state", "List the connected minions, without sending them anything.", m.present)
	absent := fn.Def("manage.list_not_state", "List the accepted minions that are not connected.", m.absent)
	funcs := []fn.Func{
		fn.Def("manage.status", "Ping minions, and list those that are up and down.", m.status),
		fn.Def("manage.up", "List the minions that answer a ping.", m.up),
		fn.Def("manage.down", "List the minions that do not answer a ping.", m.down),
		fn.Def("manage.versions", "Compare each minion's version with the master's.", m.versions),
		present, absent,
	}
	for _, name := range []string{"present", "joined", "allowed", "alived", "reaped"} {
		funcs = append(funcs, present.Alias("manage."+name), absent.Alias("manage.not_"+name))
	}
	return funcs
}

type pingArgs struct {
	target
	Timeout       time.Duration `salt:"timeout"`
	GatherTimeout time.Duration `salt:"gather_job_timeout" doc:"Has no effect: a ping is not waited for past its timeout."`
}

type statusArgs struct {
	Output bool `salt:"output" default:"True"`
	pingArgs
}

type fleetStatus struct {
	Up   []string `salt:"up"`
	Down []string `salt:"down"`
}

func (m *Module) status(ctx context.Context, call fn.Call, a statusArgs) (status fleetStatus, err error) {
	err = m.Jobs.Poll(ctx, a.job(call, "test.ping", nil), cmp.Or(a.Timeout, m.Config.Timeout), func(ret job.Return) {
		if ret.Silent {
			status.Down = append(status.Down, ret.ID)
		} else {
			status.Up = append(status.Up, ret.ID)
		}
	})
	slices.Sort(status.Up)
	slices.Sort(status.Down)
	return status, unlessNobody(err)
}

// unlessNobody takes a target that matches no minion for an empty result.
func unlessNobody(err error) error {
	if errors.Is(err, job.ErrNoMinions) {
		return nil
	}
	return err
}

func (m *Module) up(ctx context.Context, call fn.Call, a pingArgs) ([]string, error) {
	status, err := m.status(ctx, call, statusArgs{pingArgs: a})
	return status.Up, err
}

type downArgs struct {
	RemoveKeys bool `salt:"removekeys" doc:"Delete the keys of those that are down."`
	pingArgs
}

func (m *Module) down(ctx context.Context, call fn.Call, a downArgs) ([]string, error) {
	status, err := m.status(ctx, call, statusArgs{pingArgs: a.pingArgs})
	if err != nil || !a.RemoveKeys || len(status.Down) == 0 {
		return status.Down, err
	}
	match := value.DictOf("minions", value.ListFrom(status.Down))
	run, err := m.Runs.Call(ctx, Spec{Wheel: true, Fun: "key.delete_dict", Args: []any{match}, User: call.User, Cause: journal.Cause{JID: call.JID}})
	if err == nil && run.Result.Retcode != 0 {
		err = errors.New(value.Str(run.Result.Value))
	}
	return status.Down, err
}

type presenceArgs struct {
	Subset bind.Names `salt:"subset" doc:"Consider only these ids."`
	ShowIP bool       `salt:"show_ip" doc:"Give each minion's address."`
}

func (a presenceArgs) excludes(id string) bool {
	return len(a.Subset) > 0 && !slices.Contains(a.Subset, id)
}

func (m *Module) present(_ context.Context, _ fn.Call, a presenceArgs) (any, error) {
	ids, err := m.Fleet.Present()
	if ids = slices.DeleteFunc(ids, a.excludes); !a.ShowIP {
		return value.ListFrom(ids), err
	}
	addresses := value.NewDict(len(ids))
	for _, id := range ids {
		addresses.Set(id, m.Fleet.Address(id))
	}
	return addresses, err
}

func (m *Module) absent(_ context.Context, _ fn.Call, a presenceArgs) ([]string, error) {
	present, err := m.Fleet.Present()
	if err != nil {
		return nil, err
	}
	all, err := m.Inventory.Select(target{Tgt: "*"}.query())
	return slices.DeleteFunc(all.Minions, func(id string) bool {
		_, connected := slices.BinarySearch(present, id)
		return connected || a.excludes(id)
	}), err
}

func (m *Module) versions(ctx context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	own, err := m.Execute(ctx, call, false, "test.version", nil, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the master's version: %w", err)
	}
	report := value.NewDict(4)
	err = m.Jobs.Poll(ctx, target{Tgt: "*"}.job(call, "test.version", nil), m.Config.Timeout, func(ret job.Return) {
		label, version := "Minion offline", any(false)
		if !ret.Failed() {
			order := slices.Compare(numbersIn(value.Str(ret.Value)), numbersIn(value.Str(own.Value)))
			label, version = []string{"Minion requires update", "Up to date", "Minion newer than master"}[order+1], ret.Value
		}
		if !report.Has(label) {
			report.Set(label, value.NewDict(1))
		}
		report.Dict(label).Set(ret.ID, version)
	})
	for label := range report.Named() {
		report.Set(label, report.Dict(label).Sorted())
	}
	report.Set("Master", own.Value)
	return report, unlessNobody(err)
}

func numbersIn(version string) (numbers []int) {
	for _, digits := range strings.FieldsFunc(version, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits)
		numbers = append(numbers, n)
	}
	return numbers
}
