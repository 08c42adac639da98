package ps

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"
	"golang.org/x/sys/unix"

	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/host/netif"
	"brine/internal/host/procfs"
	"brine/internal/value"
)

// processorTimes gives the seconds of all processors together, and then of each.
// gopsutil's cpu package would read them at the start of every command.
func processorTimes() (all []*value.Dict) {
	for row := range procfs.Rows(procfs.Root("").Text("/proc/stat"), 11) {
		if strings.HasPrefix(row[0], "cpu") {
			times := value.NewDict(10)
			for i, mode := range []string{"user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"} {
				times.Set(mode, float64(procfs.Int(row[i+1]))/procfs.TicksPerSecond)
			}
			all = append(all, times)
		}
	}
	return all
}

func totalOrEach[T any](all []T, each bool) any {
	if len(all) == 0 {
		return nil
	} else if each {
		return all[1:]
	}
	return all[0]
}

type perCPUArgs struct {
	PerCPU bool `salt:"per_cpu"`
}

func cpuTimes(_ context.Context, _ fn.Call, a perCPUArgs) (any, error) {
	return totalOrEach(processorTimes(), a.PerCPU), nil
}

type percentArgs struct {
	Interval time.Duration `salt:"interval" default:"0.1" doc:"Seconds to measure for."`
	perCPUArgs
}

func cpuPercent(ctx context.Context, _ fn.Call, a percentArgs) (any, error) {
	before := processorTimes()
	err := clock.Sleep(ctx, a.Interval)
	after := processorTimes()
	shares := make([]float64, min(len(before), len(after)))
	for i := range shares {
		spent := func(modes ...string) (seconds float64) {
			for _, mode := range modes {
				seconds += max(after[i].Get(mode).(float64)-before[i].Get(mode).(float64), 0)
			}
			return seconds
		}
		busy := spent("user", "nice", "system", "irq", "softirq", "steal")
		shares[i] = procfs.Percent(busy, busy+spent("idle", "iowait"))
	}
	return totalOrEach(shares, a.PerCPU), err
}

func numCPUs(context.Context, fn.Call, fn.None) (int, error) { return len(processorTimes()) - 1, nil }

func bootedAt() int64 {
	_, rest, _ := strings.Cut(procfs.Root("").Text("/proc/stat"), "\nbtime ")
	seconds, _, _ := strings.Cut(rest, "\n")
	return procfs.Int(seconds)
}

type bootArgs struct {
	Format string `salt:"time_format" doc:"For strftime; by default the result is seconds since 1970."`
}

func bootTime(_ context.Context, _ fn.Call, a bootArgs) (any, error) {
	if a.Format == "" {
		return bootedAt(), nil
	}
	return strftime.Format(a.Format, time.Unix(bootedAt(), 0)), nil
}

func virtualMemory(ctx context.Context, _ fn.Call, _ fn.None) (*value.Dict, error) {
	m, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return value.DictOf("total", m.Total, "available", m.Available, "percent", procfs.Percent(m.Total-m.Available, m.Total),
		"used", m.Total-m.Available, "free", m.Free, "active", m.Active, "inactive", m.Inactive,
		"buffers", m.Buffers, "cached", m.Cached, "shared", m.Shared, "slab", m.Slab), nil
}

// memorySize is read from /proc, where a container has its own figure. sysinfo(2) gives the host's.
func memorySize() int64 {
	for key, amount := range procfs.Pairs(procfs.Root("").Text("/proc/meminfo"), ":") {
		if key == "MemTotal" {
			return procfs.Int(amount) << 10
		}
	}
	return 0
}

func totalMemory(context.Context, fn.Call, fn.None) (int64, error) { return memorySize(), nil }

func swapMemory(ctx context.Context, _ fn.Call, _ fn.None) (*value.Dict, error) {
	s, err := mem.SwapMemoryWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return value.DictOf("total", s.Total, "used", s.Used, "free", s.Free, "percent", procfs.Percent(s.Used, s.Total), "sin", s.Sin, "sout", s.Sout), nil
}

type pathArgs struct {
	Path string `salt:"path,required"`
}

func diskUsage(_ context.Context, _ fn.Call, a pathArgs) (*value.Dict, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(a.Path, &fs); err != nil {
		return nil, fmt.Errorf("%s: %w", a.Path, err)
	}
	s := procfs.SpaceOf(&fs)
	return value.DictOf("total", s.Total, "used", s.Used, "free", s.Available, "percent", procfs.Percent(s.Used, s.Used+s.Available)), nil
}

// deviceOf names a mount's device. The kernel calls the one that it booted from /dev/root, which need not exist.
func deviceOf(root procfs.Root, mount procfs.Mount) string {
	switch mount.Source {
	case "none":
		return ""
	case "/dev/root", "rootfs":
		if target, err := os.Readlink(root.Path("/sys/dev/block/" + mount.Device)); err == nil {
			return "/dev/" + path.Base(target)
		}
	}
	return mount.Source
}

// needsDevice looks for a type in the text of /proc/filesystems, which lacks subtypes such as fuse.sshfs.
func needsDevice(filesystems, kind string) bool {
	for row := range procfs.Rows(filesystems, 1) {
		if row[0] == kind {
			return true
		}
	}
	return kind == "zfs"
}

type partitionArgs struct {
	All bool `salt:"all" doc:"Include file systems without a device."`
}

func partitions(withUsage bool) func(context.Context, fn.Call, partitionArgs) (*value.List, error) {
	return func(ctx context.Context, call fn.Call, a partitionArgs) (*value.List, error) {
		mounts, err := procfs.Mounts()
		found, known := value.NewList(0), procfs.Root("").Text("/proc/filesystems")
		for _, mount := range mounts {
			device := deviceOf("", mount)
			if !a.All && (device == "" || !needsDevice(known, mount.Type)) {
				continue
			}
			partition := value.DictOf("device", device, "mountpoint", mount.Point, "fstype", mount.Type, "opts", mount.Options)
			if withUsage {
				usage, _ := diskUsage(ctx, call, pathArgs{mount.Point}) // one that refuses is listed without figures
				partition.Update(usage)
			}
			found.Append(partition)
		}
		return found, err
	}
}

func addCounters(sum, counters *value.Dict) {
	for name := range counters.All() {
		sum.Set(name, sum.Int(name)+counters.Int(name))
	}
}

func countersOrFalse(sum *value.Dict, err error) (any, error) {
	if sum.Len() == 0 {
		return false, err
	}
	return sum, err
}

type interfaceArgs struct {
	Interface string `salt:"interface"`
}

func networkCounters(ctx context.Context, _ fn.Call, a interfaceArgs) (any, error) {
	all, err := net.IOCountersWithContext(ctx, true)
	sum := value.NewDict(8)
	for _, stats := range all {
		if a.Interface == "" || a.Interface == stats.Name {
			addCounters(sum, netif.CounterDict(stats))
		}
	}
	return countersOrFalse(sum, err)
}

type deviceArgs struct {
	Device string `salt:"device"`
}

func diskCounters(_ context.Context, _ fn.Call, a deviceArgs) (any, error) {
	return countersOrFalse(sumDisks("", a.Device), nil)
}

func sumDisks(root procfs.Root, device string) *value.Dict {
	const sector = 512 // in /proc/diskstats, whatever the disk's own
	sum := value.NewDict(9)
	for row := range procfs.Rows(root.Text("/proc/diskstats"), 14) {
		// A partition is already counted in its disk.
		if name := row[2]; device == name || device == "" && root.Exists("/sys/block/"+strings.ReplaceAll(name, "/", "!")) {
			field := func(number int) int64 { return procfs.Int(row[2+number]) }
			addCounters(sum, value.DictOf("read_count", field(1), "write_count", field(5), "read_bytes", field(3)*sector,
				"write_bytes", field(7)*sector, "read_time", field(4), "write_time", field(8),
				"read_merged_count", field(2), "write_merged_count", field(6), "busy_time", field(10)))
		}
	}
	return sum
}

func users(context.Context, fn.Call, fn.None) (*value.List, error) {
	found := value.NewList(0)
	for _, login := range procfs.Sessions() {
		found.Append(value.DictOf("name", login.User, "terminal", login.Line, "host", login.Host, "started", float64(login.Seconds), "pid", login.PID))
	}
	return found, nil
}
