// Package disk reports on file systems and block devices.
package disk

import (
	"context"
	"errors"
	"fmt"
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
		fn.Def("disk.fstype", "Give the type of a device's file system.", fstype),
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
	byDevice := map[string]int{}
	for _, mount := range mounts {
		fs := filesystem{Mount: mount}
		remote := strings.Contains(mount.Source, ":") || strings.HasPrefix(mount.Source, "//")
		if local && remote || mount.Type == "autofs" || unix.Statfs(mount.Point, &fs.Statfs_t) != nil || !all && fs.Blocks == 0 {
			continue
		}
		if at, seen := byDevice[mount.Device]; !seen || all || remote && found[at].Source != mount.Source {
			byDevice[mount.Device] = len(found)
			found = append(found, fs)
		} else if len(mount.Point) < len(found[at].Point) && len(mount.Root) <= len(found[at].Root) {
			found[at] = fs
		}
	}
	return found, err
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
	mounts, err := procfs.Mounts()
	if err != nil {
		return "", err
	}
	for _, mount := range mounts {
		if mount.Source == a.Device {
			return mount.Type, nil
		}
	}
	devices, err := blkid(ctx, call, blkidArgs{Device: a.Device})
	return devices.Dict(a.Device).Text("TYPE"), err
}
