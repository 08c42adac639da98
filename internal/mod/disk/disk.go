// Package disk reports on file systems and block devices.
package disk

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"brine/internal/fn"
	"brine/internal/host/procfs"
	"brine/internal/host/run"
	"brine/internal/value"
)

// Module is the disk functions.
type Module struct{}

// Funcs implements node.Module.
func (Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("disk.usage", "Give the size and use of each file system, as df does.", usage),
		fn.Def("disk.inodeusage", "Give the inodes of each file system.", inodeUsage),
		fn.Def("disk.percent", "Give how full each file system is, or one.", percent),
		fn.Def("disk.blkid", "Give the attributes of block devices.", blkid),
		fn.Def("disk.fstype", "Give the type of the file system on a device or at a mount point.", fstype),
	}
}

type filesystem struct {
	procfs.Mount
	unix.Statfs_t
}

type flagArgs struct {
	Flags string `salt:"args" doc:"Letters of df's flags: a for all file systems, l for local ones."`
}

// filesystems lists what df does: each device once, and none without blocks.
func filesystems(flags string) ([]filesystem, error) {
	if other := strings.Trim(flags, "alkPv"); other != "" {
		return nil, fmt.Errorf("the flags %s are not supported: only a, l, k, P and v are", other)
	}
	mounts, err := procfs.Mounts()
	all, local := strings.Contains(flags, "a"), strings.Contains(flags, "l")
	var found []filesystem
	byDevice := map[uint64]int{}
	for _, mount := range mounts {
		fs := filesystem{Mount: mount}
		remote := strings.Contains(mount.Source, ":") || strings.HasPrefix(mount.Source, "//")
		if local && remote || mount.Type == "autofs" || unix.Statfs(mount.Point, &fs.Statfs_t) != nil || !all && fs.Blocks == 0 {
			continue
		}
		// Not the mount table's device: btrfs subvolumes share that, and a later mount may cover this one.
		var top unix.Stat_t
		if unix.Stat(mount.Point, &top) != nil {
			found = append(found, fs)
		} else if at, seen := byDevice[top.Dev]; !seen || all || remote && found[at].Source != mount.Source {
			byDevice[top.Dev] = len(found)
			found = append(found, fs)
		} else if fs.outranks(found[at]) {
			found[at] = fs
		}
	}
	return found, err
}

// outranks chooses between a mount and an earlier one that leads to the same device.
func (fs filesystem) outranks(earlier filesystem) bool {
	return fs.Point == earlier.Point ||
		strings.Contains(fs.Source, "/") && !strings.Contains(earlier.Source, "/") ||
		len(fs.Point) < len(earlier.Point) && len(fs.Root) <= len(earlier.Root)
}

// share rounds up, as df does.
func share(used, available uint64) string {
	if used+available == 0 {
		return "-"
	}
	return fmt.Sprintf("%d%%", (100*used+used+available-1)/(used+available))
}

func (fs filesystem) capacity() string { return share(fs.Blocks-fs.Bfree, fs.Bavail) }

func (fs filesystem) kibibytes(blocks uint64) string {
	return strconv.FormatUint((blocks*uint64(fs.Frsize)+1023)/1024, 10)
}

func describeEach(flags string, describe func(filesystem) any) (*value.Dict, error) {
	found, err := filesystems(flags)
	byMount := value.NewDict(len(found))
	for _, fs := range found {
		byMount.Set(fs.Point, describe(fs))
	}
	return byMount, err
}

func usage(_ context.Context, _ fn.Call, a flagArgs) (*value.Dict, error) {
	return describeEach(a.Flags, func(fs filesystem) any {
		return value.DictOf("filesystem", fs.Source, "1K-blocks", fs.kibibytes(fs.Blocks), "used", fs.kibibytes(fs.Blocks-fs.Bfree),
			"available", fs.kibibytes(fs.Bavail), "capacity", fs.capacity())
	})
}

func inodeUsage(_ context.Context, _ fn.Call, a flagArgs) (*value.Dict, error) {
	return describeEach(a.Flags, func(fs filesystem) any {
		return value.DictOf("inodes", fmt.Sprint(fs.Files), "used", fmt.Sprint(fs.Files-fs.Ffree), "free", fmt.Sprint(fs.Ffree),
			"use", share(fs.Files-fs.Ffree, fs.Ffree), "filesystem", fs.Source)
	})
}

type percentArgs struct {
	Mount string `salt:"args" doc:"One mount point."`
}

func percent(_ context.Context, _ fn.Call, a percentArgs) (any, error) {
	all, err := describeEach("", func(fs filesystem) any { return fs.capacity() })
	if a.Mount == "" {
		return all, err
	}
	if one, ok := all.Lookup(a.Mount); ok {
		return one, err
	}
	return value.NewDict(0), err
}

type blkidArgs struct {
	Device string `salt:"device"`
	Token  string `salt:"token" doc:"Only devices with this NAME=value."`
}

func blkid(ctx context.Context, _ fn.Call, a blkidArgs) (*value.Dict, error) {
	argv := []string{"blkid"}
	if a.Device != "" {
		argv = append(argv, "--", a.Device)
	} else if a.Token != "" {
		argv = append(argv, "-t", a.Token)
	}
	result, err := run.Cmd{Argv: argv}.Run(ctx) // its status only says that nothing was found
	devices := value.NewDict(0)
	for device, text := range procfs.Pairs(result.Stdout, ": ") {
		words, splitErr := run.Split(text)
		err = errors.Join(err, splitErr)
		attributes := value.NewDict(len(words))
		for _, word := range words {
			name, setting, _ := strings.Cut(word, "=")
			attributes.Set(name, setting)
		}
		devices.Set(device, attributes)
	}
	return devices, err
}

type deviceArgs struct {
	Device string `salt:"device,required"`
}

func fstype(ctx context.Context, call fn.Call, a deviceArgs) (string, error) {
	if a.Device == "" {
		return "", nil
	}
	// The device knows better than the mount table, which has fuseblk for NTFS.
	devices, probeErr := blkid(ctx, call, blkidArgs{Device: a.Device})
	if kind := devices.Dict(a.Device).Text("TYPE"); kind != "" {
		return kind, nil
	}
	mounts, err := procfs.Mounts()
	for _, mount := range slices.Backward(mounts) {
		if mount.Source == a.Device || mount.Point == filepath.Clean(a.Device) {
			return mount.Type, nil
		}
	}
	return "", errors.Join(err, probeErr)
}
