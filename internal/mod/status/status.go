// Package status reports what /proc says about the machine.
package status

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"golang.org/x/sys/unix"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/procfs"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Module is the status functions.
type Module struct{}

// reading is a function without arguments that status.all_status includes.
type reading struct {
	name, doc string
	read      func(context.Context) (any, error)
}

func readings() []reading {
	return []reading{
		{"cpuinfo", "Describe the processor.", fromFile("/proc/cpuinfo", cpuinfo)},
		{"cpustats", "Give the processor's counters.", fromFile("/proc/stat", cpustats)},
		{"diskstats", "Give each block device's counters.", fromFile("/proc/diskstats", diskstats)},
		{"loadavg", "Give the load averages.", loadavg},
		{"meminfo", "Give the use of memory.", fromFile("/proc/meminfo", meminfo)},
		{"netdev", "Give each network interface's counters.", fromFile("/proc/net/dev", netdev)},
		{"netstats", "Give the extended counters of IP and TCP.", fromFile("/proc/net/netstat", netstats)},
		{"uptime", "Say how long the machine has been up.", uptime},
		{"vmstats", "Give the counters of virtual memory.", fromFile("/proc/vmstat", vmstats)},
		{"w", "List who is logged in, and what they run.", who},
	}
}

// Funcs implements node.Module.
func (Module) Funcs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("status.all_status", "Give most of the status functions' results together.", allStatus),
		fn.Def("status.diskusage", "Give the total and available bytes of file systems.", diskusage),
		fn.Def("status.nproc", "Count the processors that the minion may use.",
			func(context.Context, fn.Call, fn.None) (int, error) { return runtime.NumCPU(), nil }),
		fn.Def("status.pid", "Give the ids of the processes whose commands match, one a line.", pid),
		fn.Def("status.procs", "Give each process's user and command.", procs),
		fn.Def("status.time", "Give the local time.", now),
		fn.Def("status.version", "Give the kernel's version line.",
			func(context.Context, fn.Call, fn.None) (string, error) {
				return procfs.Root("").Text("/proc/version"), nil
			}),
	}
	for _, r := range readings() {
		funcs = append(funcs, fn.Def("status."+r.name, r.doc, func(ctx context.Context, _ fn.Call, _ fn.None) (any, error) { return r.read(ctx) }))
	}
	return funcs
}

func fromFile(path string, parse func(text string, into *value.Dict)) func(context.Context) (any, error) {
	return func(context.Context) (any, error) {
		data, err := os.ReadFile(path)
		parsed := value.NewDict(64)
		parse(string(data), parsed)
		return parsed, err
	}
}

func numbers(fields []string) *value.List {
	list := value.NewList(len(fields))
	for _, field := range fields {
		if n, err := strconv.ParseUint(field, 10, 64); err == nil {
			list.Append(n)
		} else {
			list.Append(procfs.Int(field))
		}
	}
	return list
}

// columns names the numbers of a row.
func columns(names string, fields []string) *value.Dict {
	row, counts := value.NewDict(len(fields)), numbers(fields)
	for i, name := range strings.Fields(names) {
		if i < counts.Len() {
			row.Set(name, counts.At(i))
		}
	}
	return row
}

func cpuinfo(text string, into *value.Dict) {
	for key, setting := range procfs.Pairs(text, ":") {
		if into.Set(key, setting); key == "flags" {
			into.Set(key, strings.Fields(setting))
		}
	}
}

func cpustats(text string, into *value.Dict) {
	for row := range procfs.Rows(text, 2) {
		switch row[0] {
		case "cpu":
			into.Set(row[0], columns("user nice system idle iowait irq softirq steal", row[1:]).Sorted())
		case "intr":
			into.Set(row[0], value.DictOf("total", procfs.Int(row[1]), "irqs", numbers(row[2:])))
		case "softirq":
			into.Set(row[0], value.DictOf("total", procfs.Int(row[1]), "softirqs", numbers(row[2:])))
		default:
			into.Set(row[0], procfs.Int(row[1]))
		}
	}
}

func diskstats(text string, into *value.Dict) {
	for row := range procfs.Rows(text, 14) {
		device := columns("major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed writes_merged"+
			" sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io", row)
		device.Set("device", row[2])
		into.Set(row[2], device)
	}
}

func meminfo(text string, into *value.Dict) {
	for key, amount := range procfs.Pairs(text, ":") {
		number, unit, hasUnit := strings.Cut(amount, " ")
		if into.Set(key, value.DictOf("value", number)); hasUnit {
			into.Dict(key).Set("unit", unit)
		}
	}
}

func netdev(text string, into *value.Dict) {
	for name, counters := range procfs.Pairs(text, ":") {
		row := columns("rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast"+
			" tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed", strings.Fields(counters))
		row.Set("iface", name)
		into.Set(name, row.Sorted())
	}
}

// netstats reads pairs of lines: names, then numbers.
func netstats(text string, into *value.Dict) {
	headings := map[string]string{}
	for table, row := range procfs.Pairs(text, ":") {
		if names, seen := headings[table]; seen {
			into.Set(table, columns(names, strings.Fields(row)))
		}
		headings[table] = row
	}
}

func vmstats(text string, into *value.Dict) {
	for key, count := range procfs.Pairs(text, " ") {
		into.Set(key, procfs.Int(count))
	}
}

func loadavg(context.Context) (any, error) {
	load, err := procfs.LoadAverages()
	return value.DictOf("1-min", load[0], "5-min", load[1], "15-min", load[2]), err
}

func uptime(context.Context) (any, error) {
	data, err := os.ReadFile("/proc/uptime") // a container may have its own, which the kernel's clock ignores
	whole, _, _ := strings.Cut(string(data), ".")
	seconds := procfs.Int(whole)
	since := time.Now().UTC().Add(-time.Duration(seconds) * time.Second)
	return value.DictOf("seconds", seconds, "since_iso", since.Format("2006-01-02T15:04:05.000000"), "since_t", since.Unix(),
		"days", seconds/86400, "time", fmt.Sprintf("%d:%d", seconds%86400/3600, seconds%3600/60), "users", len(procfs.Sessions())), err
}

func who(ctx context.Context) (any, error) {
	sessions := value.NewList(0)
	if run.Which("w") == "" && len(procfs.Sessions()) == 0 {
		return sessions, nil
	}
	text, err := run.Output(ctx, "w", "-fh")
	for row := range procfs.Rows(text, 6) {
		sessions.Append(value.DictOf(
			"idle", row[3], "jcpu", row[4], "login", row[2], "pcpu", row[5], "tty", row[1], "user", row[0], "what", strings.Join(row[6:], " ")))
	}
	return sessions, err
}

func allStatus(ctx context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
	usage, err := diskusage(ctx, call, diskArgs{})
	if err != nil {
		return nil, err
	}
	all := value.DictOf("diskusage", usage)
	for _, r := range readings() {
		result, err := r.read(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		all.Set(r.name, bind.From(result))
	}
	return all.Sorted(), nil
}

type diskArgs struct {
	Wanted []string `salt:",args" doc:"Paths, and globs of file system types."`
}

func diskusage(_ context.Context, _ fn.Call, a diskArgs) (*value.Dict, error) {
	mounts, err := procfs.Mounts()
	if len(a.Wanted) == 0 {
		a.Wanted = []string{"*"}
	}
	usage := value.NewDict(0)
	measure := func(path string) {
		if fs := new(unix.Statfs_t); unix.Statfs(path, fs) == nil {
			space := procfs.SpaceOf(fs)
			usage.Set(path, value.DictOf("available", space.Available, "total", space.Total))
		} else if procfs.Root("").Exists(path) {
			usage.Set(path, value.DictOf("available", nil, "total", nil))
		}
	}
	for _, wanted := range a.Wanted {
		if strings.HasPrefix(wanted, "/") {
			measure(wanted)
		}
		for _, mount := range mounts {
			if pattern.MatchGlob(wanted, mount.Type) {
				measure(mount.Point)
			}
		}
	}
	return usage, err
}

type pidArgs struct {
	Pattern string `salt:"sig,required" doc:"A regular expression."`
}

func pid(_ context.Context, _ fn.Call, a pidArgs) (string, error) {
	re, err := pattern.Compile(a.Pattern, 0)
	if err != nil {
		return "", err
	}
	all, err := procfs.Processes()
	var found []string
	for _, process := range all {
		match, err := re.Search(process.Title())
		if err != nil {
			return "", err
		}
		if match != nil && int(process) != os.Getpid() {
			found = append(found, strconv.Itoa(int(process)))
		}
	}
	return strings.Join(found, "\n"), err
}

func procs(ctx context.Context, _ fn.Call, _ fn.None) (*value.Dict, error) {
	all, err := procfs.Processes()
	byID, names := value.NewDict(len(all)), map[int]string{}
	for _, process := range all {
		uid := process.EffectiveUID()
		if uid < 0 {
			continue
		}
		if names[uid] == "" {
			names[uid] = user.Name(ctx, uid)
		}
		byID.Set(strconv.Itoa(int(process)), value.DictOf("user", names[uid], "cmd", strings.Join(strings.Fields(process.Title()), " ")))
	}
	return byID, err
}

type timeArgs struct {
	Format *string `salt:"format" doc:"For strftime; the default is '%A, %d. %B %Y %I:%M%p'."`
}

func now(_ context.Context, _ fn.Call, a timeArgs) (string, error) {
	if a.Format == nil {
		a.Format = new("%A, %d. %B %Y %I:%M%p")
	}
	return strftime.Format(*a.Format, time.Now()), nil
}
