// Package ps reports on processes and resources, in psutil's shapes.
package ps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/host/procfs"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Module is the ps functions.
type Module struct{}

// Funcs implements node.Module.
func (Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("ps.get_pid_list", "List the ids of all processes.",
			func(context.Context, fn.Call, fn.None) ([]procfs.Process, error) { return procfs.Processes() }),
		fn.Def("ps.proc_info", "Describe one process.", procInfo),
		fn.Def("ps.pgrep", "List the ids of the processes whose names contain a text.", pgrep),
		fn.Def("ps.pkill", "Signal the processes whose names contain a text.", pkill),
		fn.Def("ps.kill_pid", "Signal one process.", killPID),
		fn.Def("ps.status", "List the processes in a state, such as running or zombie.", inStatus),
		fn.Def("ps.top", "Describe the processes that use the processor most.", top),
		fn.Def("ps.psaux", "Give the lines of ps aux that match a regular expression.", psaux),
		fn.Def("ps.cpu_percent", "Measure how busy the processors are.", cpuPercent),
		fn.Def("ps.cpu_times", "Give the seconds that the processors have spent in each mode.", cpuTimes),
		fn.Def("ps.num_cpus", "Count the processors.", numCPUs),
		fn.Def("ps.boot_time", "Say when the machine started.", bootTime),
		fn.Def("ps.virtual_memory", "Give the use of memory, in bytes.", virtualMemory),
		fn.Def("ps.swap_memory", "Give the use of swap space, in bytes.", swapMemory),
		fn.Def("ps.total_physical_memory", "Give the size of memory, in bytes.", totalMemory),
		fn.Def("ps.disk_partitions", "List the mounted file systems.", partitions(false)),
		fn.Def("ps.disk_partition_usage", "List the mounted file systems with their use.", partitions(true)),
		fn.Def("ps.disk_usage", "Give the use of the file system that holds a path.", diskUsage),
		fn.Def("ps.disk_io_counters", "Give the counters of all disks, or of one.", diskCounters),
		fn.Def("ps.network_io_counters", "Give the counters of all interfaces, or of one.", networkCounters),
		fn.Def("ps.get_users", "List who is logged in.", users),
	}
}

func statusName(stat procfs.Stat) string {
	return map[byte]string{
		'R': "running", 'S': "sleeping", 'D': "disk-sleep", 'T': "stopped", 't': "tracing-stop", 'Z': "zombie", 'X': "dead", 'I': "idle", 'P': "parked",
	}[stat.State]
}

// describe gives psutil's attributes of a process, or nil if it has gone.
func describe(ctx context.Context, p procfs.Process) *value.Dict {
	stat, ok := p.Stat()
	pages := strings.Fields(procfs.Root("").Text(p.Path("statm")))
	if !ok || len(pages) < 7 {
		return nil
	}
	memory := value.NewDict(7)
	for i, name := range []string{"vms", "rss", "shared", "text", "lib", "data", "dirty"} {
		memory.Set(name, procfs.Int(pages[i])*int64(os.Getpagesize()))
	}
	var descriptors any
	if entries, err := os.ReadDir(p.Path("fd")); err == nil {
		descriptors = len(entries)
	}
	return value.DictOf(
		"pid", int(p), "ppid", stat.Parent, "name", p.Name(), "cmdline", p.Argv(), "exe", linkTarget(p.Path("exe")), "cwd", linkTarget(p.Path("cwd")),
		"username", user.Name(ctx, p.UID()), "status", statusName(stat), "nice", stat.Nice,
		"num_threads", stat.Threads, "num_fds", descriptors, "create_time", float64(bootedAt())+stat.StartedAfterBoot,
		"cpu_times", value.DictOf(
			"user", stat.User, "system", stat.System, "children_user", stat.ChildUser, "children_system", stat.ChildSystem, "iowait", stat.IOWait),
		"memory_info", memory, "memory_percent", 100*float64(memory.Int("rss"))/float64(max(memorySize(), 1)))
}

// linkTarget gives None for a link that the minion may not read.
func linkTarget(path string) any {
	target, err := os.Readlink(path)
	if errors.Is(err, os.ErrPermission) {
		return nil
	}
	if !procfs.Root("").Exists(target) { // as for a program that an upgrade has replaced
		return strings.TrimSuffix(target, " (deleted)")
	}
	return target
}

type infoArgs struct {
	PID   int      `salt:"pid,required"`
	Attrs []string `salt:"attrs" doc:"The attributes to give; by default all."`
}

func procInfo(ctx context.Context, _ fn.Call, a infoArgs) (*value.Dict, error) {
	all := describe(ctx, procfs.Process(a.PID))
	if all == nil {
		return nil, fmt.Errorf("process PID not found (pid=%d)", a.PID)
	}
	for _, name := range []string{"cpu_times", "memory_info"} { // named tuples, which travel as lists
		items := value.NewList(7)
		for _, item := range all.Dict(name).All() {
			items.Append(item)
		}
		if name == "memory_info" { // psutil puts rss first
			items.Splice(0, 2, items.At(1), items.At(0))
		}
		all.Set(name, items)
	}
	if len(a.Attrs) == 0 {
		return all, nil
	}
	picked := value.NewDict(len(a.Attrs))
	for _, name := range a.Attrs {
		if !all.Has(name) {
			return nil, fmt.Errorf("the attribute %s is not supported", name)
		}
		picked.Set(name, all.Get(name))
	}
	return picked, nil
}

type statusArgs struct {
	Status string `salt:"status,required"`
}

func inStatus(_ context.Context, _ fn.Call, a statusArgs) (*value.List, error) {
	if a.Status == "" {
		return nil, fn.Invalidf("Filter is required for ps.status")
	}
	all, err := procfs.Processes()
	found := value.NewList(0)
	for _, process := range all {
		if stat, ok := process.Stat(); ok && statusName(stat) == a.Status {
			found.Append(value.DictOf("pid", int(process), "name", process.Name()))
		}
	}
	return found, err
}

type topArgs struct {
	Count    int           `salt:"num_processes" default:"5"`
	Interval time.Duration `salt:"interval" default:"3" doc:"Seconds to measure for."`
}

func top(ctx context.Context, _ fn.Call, a topArgs) (*value.List, error) {
	all, err := procfs.Processes()
	if err != nil {
		return nil, err
	}
	used := make(map[procfs.Process]float64, len(all))
	sample := func() {
		for _, process := range all {
			stat, _ := process.Stat()
			used[process] = stat.User + stat.System - used[process]
		}
	}
	sample()
	if err := clock.Sleep(ctx, a.Interval); err != nil {
		return nil, err
	}
	sample()
	slices.SortStableFunc(all, func(a, b procfs.Process) int { return cmp.Compare(used[b], used[a]) })
	busiest := value.NewList(0)
	for _, process := range all {
		if busiest.Len() >= a.Count {
			break
		}
		if info := describe(ctx, process); info != nil {
			command := info.Get("cmdline")
			if !value.Truth(command) {
				command = info.Get("name")
			}
			busiest.Append(value.DictOf("cmd", command, "user", info.Get("username"), "status", info.Get("status"), "pid", int(process),
				"create_time", info.Get("create_time"), "cpu", info.Get("cpu_times"), "mem", info.Get("memory_info")))
		}
	}
	return busiest, nil
}

type psauxArgs struct {
	Pattern string `salt:"name,required"`
}

func psaux(ctx context.Context, _ fn.Call, a psauxArgs) (*value.List, error) {
	re, err := pattern.Compile(a.Pattern, 0)
	if err != nil {
		return nil, err
	}
	text, err := run.Output(ctx, "ps", "auxww")
	found := value.NewList(0)
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		match, err := re.Search(line)
		if err != nil {
			return nil, err
		}
		if match != nil && !pattern.MatchGlob("*salt*ps.psaux*", line) {
			found.Append(line)
		}
	}
	return value.ListOf(a.Pattern, found, fmt.Sprintf("%d occurrence(s).", found.Len())), err
}
