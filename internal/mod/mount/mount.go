// Package mount manages mounted file systems, swap and fstab.
package mount

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/run"
	"brine/internal/value"
)

const kernelTable = "/proc/self/mounts"

// Module is the mount execution and state module.
type Module struct {
	editing sync.Mutex
}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("mount.active", "Return the mounted file systems.", func(context.Context, fn.Call, fn.None) (*value.Dict, error) { return describe(kernelTable) }),
		fn.Def("mount.fstab", "Return an fstab's entries.", func(_ context.Context, _ fn.Call, a fstabArgs) (*value.Dict, error) { return describe(a.Config) }),
		fn.Def("mount.swaps", "Return the active swap.", func(context.Context, fn.Call, fn.None) (*value.Dict, error) { return swaps() }),
		fn.Def("mount.is_mounted", "Tell whether something is mounted at a path.", func(_ context.Context, _ fn.Call, a nameArgs) (bool, error) {
			current, err := active(a.Name)
			return current != nil, err
		}),
		fn.Def("mount.mount", "Mount a device.", func(ctx context.Context, _ fn.Call, a mountArgs) (bool, error) { return true, a.mount(ctx) }),
		fn.Def("mount.remount", "Change a mount's options.", func(ctx context.Context, _ fn.Call, a mountArgs) (bool, error) { return true, a.remount(ctx) }),
		fn.Def("mount.umount", "Unmount a path.", func(ctx context.Context, _ fn.Call, a umountArgs) (bool, error) {
			if a.Lazy {
				return true, tool(ctx, []string{"umount", "--lazy"}, cmp.Or(a.Device, a.Name))
			}
			return true, tool(ctx, []string{"umount"}, cmp.Or(a.Device, a.Name))
		}),
		fn.Def("mount.swapon", "Activate swap.", swapon),
		fn.Def("mount.swapoff", "Deactivate swap. None means that it was not active.", swapoff),
		fn.Def("mount.set_fstab", "Add or change an entry: 'new', 'change' or 'present'.", func(_ context.Context, _ fn.Call, a entryArgs) (string, error) {
			due, _, err := fstabDue(a.Config, a.entry())
			if err == nil && due != "present" {
				err = m.save(a.Config, a.entry())
			}
			return due, err
		}),
		fn.Def("mount.rm_fstab", "Remove an entry.", func(_ context.Context, _ fn.Call, a unmountedArgs) (bool, error) {
			return true, m.forget(a)
		}),
	}
}

type nameArgs struct {
	Name string `salt:"name,required"`
}

type fstabArgs struct {
	Config string `salt:"config" default:"/etc/fstab"`
}

type mountArgs struct {
	nameArgs
	Device string           `salt:"device" doc:"Without one, fstab says what to mount and how."`
	Mkmnt  bool             `salt:"mkmnt" default:"False" doc:"Create the mount point."`
	Fstype string           `salt:"fstype"`
	Opts   bind.Names       `salt:"opts" default:"defaults"`
	User   bind.Unsupported `salt:"user"`
}

type umountArgs struct {
	nameArgs
	Device string           `salt:"device" doc:"Unmount this instead."`
	User   bind.Unsupported `salt:"user"`
	Lazy   bool             `salt:"lazy" default:"False" doc:"Detach it at once, although it is in use."`
}

type entryArgs struct {
	nameArgs
	Device  string     `salt:"device,required"`
	Fstype  string     `salt:"fstype,required"`
	Opts    bind.Names `salt:"opts" default:"defaults"`
	Dump    int        `salt:"dump" default:"0"`
	PassNum int        `salt:"pass_num" default:"0"`
	fstabArgs
}

func (a entryArgs) entry() entry {
	opts := cmp.Or(strings.Join(a.Opts, ","), "defaults")
	return entry{unescape(a.Device), filepath.Clean(unescape(a.Name)), a.Fstype, opts, strconv.Itoa(a.Dump), strconv.Itoa(a.PassNum)}
}

func tool(ctx context.Context, command []string, operands ...string) error {
	if err := run.Operands("device or mount point", operands...); err != nil {
		return err
	}
	_, err := run.Output(ctx, append(command, operands...)...)
	return err
}

// makePoint leaves what exists alone, since a file can be a mount point too.
func (a mountArgs) makePoint(context.Context) error {
	if _, err := os.Stat(a.Name); err == nil || !a.Mkmnt {
		return nil
	}
	return os.MkdirAll(a.Name, 0o755)
}

func (a mountArgs) mount(ctx context.Context) error {
	if err := a.makePoint(ctx); err != nil {
		return err
	} else if a.Device == "" {
		return tool(ctx, []string{"mount"}, a.Name)
	}
	return tool(ctx, []string{"mount", "-o", cmp.Or(strings.Join(a.Opts, ","), "defaults"), "-t", cmp.Or(a.Fstype, "auto")}, a.Device, a.Name)
}

// remount mounts what is not mounted yet.
func (a mountArgs) remount(ctx context.Context) error {
	current, err := active(a.Name)
	if err != nil {
		return err
	} else if current != nil {
		a.Opts, a.Device = append(slices.Clone(a.Opts), "remount"), cmp.Or(a.Device, current.device)
	}
	return a.mount(ctx)
}

func (a mountArgs) mountAfresh(ctx context.Context) error {
	if err := tool(ctx, []string{"umount"}, a.Name); err != nil {
		return err
	}
	return a.mount(ctx)
}

// resolve follows links, and the tags of fstab, to a real path where there is one.
func resolve(name string) string {
	path := name
	if tag, id, ok := strings.Cut(name, "="); ok && !filepath.IsAbs(name) {
		path = "/dev/disk/by-" + strings.ToLower(tag) + "/" + strings.Trim(id, `"`)
	}
	if real, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
		return real
	}
	return name
}

// blockDevice is the number of the block device that a name leads to, or 0. One device may have several nodes.
func blockDevice(name string) uint64 {
	var stat unix.Stat_t
	if path := resolve(name); !filepath.IsAbs(path) || unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFBLK {
		return 0
	}
	return stat.Rdev
}

func sameDevice(a, b string) bool {
	return a == b || resolve(a) == resolve(b) || blockDevice(a) != 0 && blockDevice(a) == blockDevice(b)
}

// active returns what is on top at a mount point, or nil.
func active(dir string) (*entry, error) {
	entries, err := readTable(kernelTable)
	dir = filepath.Clean(resolve(dir))
	for _, e := range slices.Backward(entries) {
		if e.dir == dir {
			return &e, nil
		}
	}
	return nil, err
}

func describe(path string) (*value.Dict, error) {
	entries, err := readTable(path)
	table := value.NewDict(len(entries))
	for _, e := range entries {
		described := value.DictOf("device", e.device, "fstype", e.fstype, "opts", value.ListFrom(e.options()))
		if table.Set(e.dir, described); path != kernelTable {
			described.Update(value.DictOf("dump", e.dump, "pass", e.pass))
		} else {
			described.Set("alt_device", e.device)
		}
	}
	return table, err
}

// fstabDue says whether an entry would be "new", a "change" or "present", and returns the one that is listed.
func fstabDue(fstab string, wanted entry) (string, *entry, error) {
	listed, err := wanted.listed(fstab)
	switch {
	case listed == nil:
		return "new", nil, err
	case *listed != wanted:
		return "change", listed, nil
	}
	return "present", listed, nil
}

func (m *Module) edit(fstab string, change func(lines []string) []string) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	before, err := atomicfile.ReadLines(fstab)
	if after := change(slices.Clone(before)); err == nil && !slices.Equal(before, after) {
		return atomicfile.WriteLines(fstab, after, atomicfile.Options{Perm: 0o644})
	}
	return err
}

// save puts an entry into an fstab.
func (m *Module) save(fstab string, e entry) error {
	return m.edit(fstab, func(lines []string) []string {
		if at := e.indexIn(lines); at >= 0 {
			return slices.Replace(lines, at, at+1, e.String())
		}
		return append(lines, e.String())
	})
}

// forget takes entries out of an fstab.
func (m *Module) forget(a unmountedArgs) error {
	return m.edit(a.Config, func(lines []string) []string { return slices.DeleteFunc(lines, a.isOn) })
}
