package beacon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/disk"

	"brine/internal/host/procfs"
	"brine/internal/value"
)

type diskConfig struct {
	Mounts *value.Dict `salt:",kwargs"`
	limits []diskLimit
	// ignored are options of other beacons, which Salt takes for mounts that never match.
	ignored []string
}

type diskLimit struct {
	written string
	matches matcher
	percent percent
}

func (c *diskConfig) Validate() error {
	for mount, threshold := range c.Mounts.Named() {
		if _, isSwitch := threshold.(bool); isSwitch {
			c.ignored = append(c.ignored, mount)
			continue
		}
		limit := diskLimit{written: mount}
		err := limit.percent.UnmarshalValue(threshold)
		if err == nil {
			limit.matches, err = matchStart(strings.TrimSuffix(mount, "$") + "$")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", mount, err)
		}
		c.limits = append(c.limits, limit)
	}
	if len(c.limits) == 0 {
		return errors.New("it names no mount point")
	}
	return nil
}

func (c *diskConfig) Ignored() []string { return c.ignored }

// DiskUsage fires for each mount that is at least as full as its threshold. Mounts are regular expressions.
func DiskUsage() Kind {
	return Def("diskusage", func(ctx context.Context, config diskConfig, out *Sink) error {
		changes, err := procfs.WatchMounts()
		if err != nil {
			return err
		}
		defer changes.Close()
		var mounts [][]string // those of each limit
		return out.Poll(ctx, func() error {
			if changes.Changed() || mounts == nil {
				if mounts, err = config.findMounts(); err != nil {
					return err
				}
			}
			var failures []error
			for i, limit := range config.limits {
				failures = append(failures, limit.check(ctx, mounts[i], out))
			}
			return errors.Join(failures...)
		})
	})
}

func (c *diskConfig) findMounts() ([][]string, error) {
	all, err := procfs.Mounts()
	if err != nil {
		return nil, err
	}
	mounts := make([][]string, len(c.limits))
	for i, limit := range c.limits {
		for _, mount := range all {
			if limit.matches(mount.Point) && !slices.Contains(mounts[i], mount.Point) {
				mounts[i] = append(mounts[i], mount.Point)
			}
		}
	}
	return mounts, nil
}

// check fails only if it can measure nothing: a wide pattern also meets mounts that refuse to be asked.
func (l diskLimit) check(ctx context.Context, mounts []string, out *Sink) error {
	if len(mounts) == 0 {
		return fmt.Errorf("nothing is mounted on %s", l.written)
	}
	var failures []error
	for _, mount := range mounts {
		usage, err := disk.UsageWithContext(ctx, mount)
		if err != nil {
			failures = append(failures, fmt.Errorf("measuring %s: %w", mount, err))
		} else if used := procfs.Percent(usage.Used, usage.Used+usage.Free); used >= float64(l.percent) {
			out.Emit("", value.DictOf("diskusage", used, "mount", mount))
		}
	}
	if len(failures) < len(mounts) {
		return nil
	}
	return errors.Join(failures...)
}
