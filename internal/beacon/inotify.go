package beacon

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"brine/internal/bind"
	"brine/internal/host/fswatch"
	"brine/internal/pattern"
	"brine/internal/value"
)

type inotifyBit struct {
	name string
	mask uint32
}

var inotifyBits = [...]inotifyBit{
	{"access", unix.IN_ACCESS}, {"attrib", unix.IN_ATTRIB}, {"close_nowrite", unix.IN_CLOSE_NOWRITE}, {"close_write", unix.IN_CLOSE_WRITE},
	{"create", unix.IN_CREATE}, {"delete", unix.IN_DELETE}, {"delete_self", unix.IN_DELETE_SELF}, {"excl_unlink", unix.IN_EXCL_UNLINK},
	{"ignored", unix.IN_IGNORED}, {"modify", unix.IN_MODIFY}, {"moved_from", unix.IN_MOVED_FROM}, {"moved_to", unix.IN_MOVED_TO},
	{"move_self", unix.IN_MOVE_SELF}, {"oneshot", unix.IN_ONESHOT}, {"onlydir", unix.IN_ONLYDIR}, {"open", unix.IN_OPEN},
	{"unmount", unix.IN_UNMOUNT},
}

func inotifyMask(name string) uint32 {
	for _, bit := range inotifyBits {
		if bit.name == name {
			return bit.mask
		}
	}
	return 0
}

// changeName is pyinotify's name of an event, such as IN_CREATE|IN_ISDIR.
func changeName(mask uint32) string {
	name := "IN_Q_OVERFLOW"
	for _, bit := range inotifyBits {
		if mask&bit.mask != 0 {
			name = "IN_" + strings.ToUpper(bit.name)
		}
	}
	if mask&unix.IN_ISDIR != 0 {
		name += "|IN_ISDIR"
	}
	return name
}

type inotifyConfig struct {
	Files    bind.Map[inotifyPath] `salt:"files"`
	Coalesce bool                  `salt:"coalesce"`
	targets  []fswatch.Target
}

type inotifyPath struct {
	Mask    []string    `salt:"mask"`
	Recurse bool        `salt:"recurse"`
	AutoAdd bool        `salt:"auto_add"`
	Exclude []exclusion `salt:"exclude"`
}

// exclusion is a prefix, a glob, or a mapping of a regular expression to {regex: True}.
type exclusion struct {
	matches matcher
	// coversTree is set if what matches a directory matches all below it.
	coversTree bool
}

// UnmarshalValue implements bind.Unmarshaler.
func (e *exclusion) UnmarshalValue(v any) (err error) {
	text := value.Str(v)
	detailed, _ := v.(*value.Dict)
	for text = range detailed.Named() {
		if value.Truth(detailed.Dict(text).Get("regex")) {
			e.matches, err = matchAnywhere(text)
			return err
		}
	}
	if strings.Contains(text, "*") {
		e.matches, e.coversTree = pattern.Glob(text).Match, strings.HasSuffix(text, "*")
	} else {
		e.matches, e.coversTree = func(path string) bool { return strings.HasPrefix(path, text) }, true
	}
	return nil
}

func (c *inotifyConfig) Validate() error {
	for path, options := range c.Files.All() {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("%s is not an absolute path", path)
		}
		target := fswatch.Target{Path: path, Recurse: options.Recurse, AutoAdd: options.AutoAdd}
		for _, name := range options.Mask {
			target.Mask |= inotifyMask(name)
		}
		if len(options.Mask) == 0 {
			target.Mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MODIFY
		}
		excludes := slices.DeleteFunc(options.Exclude, func(e exclusion) bool { return e.matches == nil })
		target.Exclude = func(path string) bool {
			return slices.ContainsFunc(excludes, func(e exclusion) bool { return e.matches(path) })
		}
		target.Prune = func(path string) bool {
			return slices.ContainsFunc(excludes, func(e exclusion) bool { return e.coversTree && e.matches(path+"/") })
		}
		c.targets = append(c.targets, target)
	}
	return nil
}

func checkInotifyPath(options *value.Dict) error {
	if !options.Has("mask") && !options.Has("recurse") && !options.Has("auto_add") {
		return invalid("Configuration for inotify beacon must contain mask, recurse or auto_add items.")
	}
	for _, name := range options.List("mask").Strings() {
		if inotifyMask(name) == 0 {
			return invalid("Configuration for inotify beacon invalid mask option %s.", name)
		}
	}
	return nil
}

// Inotify reports changes to files and directories.
func Inotify() Kind {
	run := func(ctx context.Context, config inotifyConfig, out *Sink) error {
		return followFiles(ctx, config.targets, config.Coalesce, out, func(event fswatch.Event) {
			out.Emit(event.Watched, value.DictOf("path", event.Path, "change", changeName(event.Mask)))
		})
	}
	return Def("inotify", run,
		has("files", "Configuration for inotify beacon must include files."),
		is[*value.Dict]("files", "Configuration for inotify beacon invalid, files must be a dict."),
		each("files", "Configuration for inotify beacon must be a list of dictionaries.",
			is[bool]("auto_add", "Configuration for inotify beacon auto_add must be boolean."),
			is[bool]("recurse", "Configuration for inotify beacon recurse must be boolean."),
			is[*value.List]("mask", "Configuration for inotify beacon mask must be list."),
			checkInotifyPath))
}
