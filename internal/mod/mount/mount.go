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
		fn.Def("mount.umount", "Unmount a path.", func(ctx context.Context, _ fn.Call, a nameArgs) (bool, error) {
			return true, tool(ctx, []string{"umount"}, a.Name)
		}),
		fn.Def("mount.swapon", "Activate swap.", func(ctx context.Context, _ fn.Call, a nameArgs) (bool, error) {
			return true, tool(ctx, []string{"swapon"}, a.Name)
		}),
		fn.Def("mount.swapoff", "Deactivate swap.", func(ctx context.Context, _ fn.Call, a nameArgs) (bool, error) {
			return true, tool(ctx, []string{"swapoff"}, a.Name)
		}),
		fn.Def("mount.set_fstab", "Add or change an entry: 'new', 'change' or 'present'.", func(_ context.Context, _ fn.Call, a entryArgs) (string, error) {
			due, _, err := fstabDue(a.Config, a.entry())
			if err == nil && due != "present" {
				err = m.save(a.Config, a.entry(), true)
			}
			return due, err
		}),
		fn.Def("mount.rm_fstab", "Remove an entry.", func(_ context.Context, _ fn.Call, a unmountedArgs) (bool, error) {
			return true, m.save(a.Config, entry{dir: filepath.Clean(a.Name)}, false)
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
	Device string           `salt:"device,required"`
	Mkmnt  bool             `salt:"mkmnt" default:"False" doc:"Create the mount point."`
	Fstype string           `salt:"fstype"`
	Opts   bind.Names       `salt:"opts" default:"defaults"`
	User   bind.Unsupported `salt:"user"`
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

func (a mountArgs) mount(ctx context.Context) error {
	if a.Mkmnt {
		if err := os.MkdirAll(a.Name, 0o755); err != nil {
			return err
		}
	}
	return tool(ctx, []string{"mount", "-o", cmp.Or(strings.Join(a.Opts, ","), "defaults"), "-t", cmp.Or(a.Fstype, "auto")}, a.Device, a.Name)
}

func (a mountArgs) remount(ctx context.Context) error {
	a.Opts = append(slices.Clone(a.Opts), "remount")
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

func swaps() (*value.Dict, error) {
	lines, err := atomicfile.ReadLines("/proc/swaps")
	table := value.NewDict(0)
	for _, line := range lines {
		if f := strings.Fields(line); len(f) == 5 && f[0] != "Filename" {
			table.Set(unescape(f[0]), value.DictOf("type", f[1], "size", f[2], "used", f[3], "priority", f[4]))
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

// save puts an entry into an fstab, or takes it out.
func (m *Module) save(fstab string, e entry, keep bool) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	lines, err := atomicfile.ReadLines(fstab)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(lines, e.replaces)
	if lines = slices.DeleteFunc(lines, e.replaces); at < 0 {
		at = len(lines)
	}
	if keep {
		lines = slices.Insert(lines, at, e.String())
	}
	return atomicfile.WriteLines(fstab, lines, atomicfile.Options{Perm: 0o644})
}
