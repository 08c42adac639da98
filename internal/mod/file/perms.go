package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"brine/internal/host/user"
	"brine/internal/value"
)

// Mode is a file mode as users write it: 644, "0644", "0o644" or "keep".
type Mode struct {
	bits      uint32
	set, keep bool
}

func modeOf(bits uint32) Mode { return Mode{bits: bits & 0o7777, set: true} }

// UnmarshalValue implements bind.Unmarshaler.
func (m *Mode) UnmarshalValue(v any) error {
	text := strings.Trim(value.Str(v), `"'`)
	if m.keep = strings.EqualFold(text, "keep"); m.keep || text == "" || v == false {
		return nil
	}
	bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err != nil {
		return fmt.Errorf("%s is not an octal file mode such as 0644", value.Repr(v))
	}
	*m = modeOf(uint32(bits))
	return nil
}

func (m Mode) String() string { return fmt.Sprintf("%04o", m.bits) }

func (m Mode) value() any {
	if !m.set {
		return nil
	}
	return m.String()
}

// forDirs is the mode of a file's new parents: whoever may use the file may search them.
func (m Mode) forDirs() Mode {
	m.bits &= 0o777
	for shift := 0; shift < 9; shift += 3 {
		if m.bits>>shift&7 != 0 {
			m.bits |= 1 << shift
		}
	}
	return m
}

// Account is a user or a group, by name or by number.
type Account struct {
	given any // nil, string or int64
}

// UnmarshalValue implements bind.Unmarshaler.
func (a *Account) UnmarshalValue(v any) error {
	if id, ok := v.(int64); ok {
		if id == noID { // chown's way to leave one of the two alone
			return nil
		}
		if id < 0 || id >= math.MaxUint32 {
			return fmt.Errorf("%d is out of range", id)
		}
		a.given = id
	} else if value.Truth(v) {
		a.given = value.Str(v)
	}
	return nil
}

// Given reports whether there is an account.
func (a Account) Given() bool { return a.given != nil }

func (a Account) String() string { return value.Str(a.given) }

// noID is the id of an account that was not given. unknownID is that of one that does not exist.
const noID, unknownID = -1, -2

func (a Account) uid(ctx context.Context) int {
	return a.id(func(name string) (int, error) { u, err := user.Lookup(ctx, name); return u.UID, err })
}

func (a Account) gid(ctx context.Context) int {
	return a.id(func(name string) (int, error) { g, err := user.LookupGroup(ctx, name); return g.GID, err })
}

func (a Account) id(lookup func(string) (int, error)) int {
	switch given := a.given.(type) {
	case int64:
		return int(given)
	case string:
		if id, err := lookup(given); err == nil {
			return id
		}
		return unknownID
	}
	return noID
}

func userOf(ctx context.Context, uid uint32) Account {
	if u, err := user.LookupID(ctx, int(uid)); err == nil {
		return Account{u.Name}
	}
	return Account{int64(uid)}
}

func groupOf(ctx context.Context, gid uint32) Account {
	if g, err := user.LookupGroupID(ctx, int(gid)); err == nil {
		return Account{g.Name}
	}
	return Account{int64(gid)}
}

// perms is what a file should have. Anything not given is left alone.
type perms struct {
	user, group Account
	uid, gid    int
	mode        Mode
}

func permsOf(ctx context.Context, owner, group Account, mode Mode) perms {
	return perms{user: owner, group: group, uid: owner.uid(ctx), gid: group.gid(ctx), mode: mode}
}

var anyPerms = perms{uid: noID, gid: noID}

func (p perms) with(mode Mode) perms {
	p.mode = mode
	return p
}

func (p perms) userDiffers(st *syscall.Stat_t) bool  { return p.uid != noID && p.uid != int(st.Uid) }
func (p perms) groupDiffers(st *syscall.Stat_t) bool { return p.gid != noID && p.gid != int(st.Gid) }

func (p perms) modeDiffers(st *syscall.Stat_t) bool {
	return p.mode.set && p.mode.bits != st.Mode&0o7777 && !hasType(st, syscall.S_IFLNK)
}

// compare returns the changes that a file needs, or nil.
func (p perms) compare(st *syscall.Stat_t) *value.Dict {
	var changes []any
	if p.userDiffers(st) {
		changes = append(changes, "user", p.user.given)
	}
	if p.groupDiffers(st) {
		changes = append(changes, "group", p.group.given)
	}
	if p.modeDiffers(st) {
		changes = append(changes, "mode", p.mode.String())
	}
	if changes == nil {
		return nil
	}
	return value.DictOf(changes...)
}

// enforce gives a file its owner and mode, and returns what it changed.
func (p perms) enforce(path string, follow bool) (*value.Dict, error) {
	st, err := stat(path, follow)
	if err != nil {
		return nil, err
	}
	changes, mode := p.compare(st), cmp.Or(p.mode, modeOf(st.Mode))
	if changes == nil {
		return nil, nil
	}
	link := hasType(st, syscall.S_IFLNK)
	if p.userDiffers(st) || p.groupDiffers(st) {
		if !link && p.modeDiffers(st) {
			_ = syscall.Chmod(path, st.Mode&mode.bits) // so that the new group never has the old group's rights
		}
		if err := p.chown(path, follow && !link); err != nil {
			if p.userDiffers(st) {
				return nil, fmt.Errorf("Failed to change user to %s: %w", p.user, OSError(err, path))
			}
			return nil, fmt.Errorf("Failed to change group to %s: %w", p.group, OSError(err, path))
		}
	}
	if link {
		return changes, nil
	}
	if err := syscall.Chmod(path, mode.bits); err != nil { // also after chown, which clears setuid
		changes.Delete("mode")
		return changes, fmt.Errorf("Failed to change mode to %s: %w", mode, OSError(err, path))
	}
	return changes, nil
}

func (p perms) chown(path string, follow bool) error {
	switch {
	case p.uid == unknownID:
		return errors.New("User does not exist")
	case p.gid == unknownID:
		return errors.New("Group does not exist")
	case follow:
		return os.Chown(path, p.uid, p.gid)
	}
	return os.Lchown(path, p.uid, p.gid)
}

// mkdirs makes a directory and its missing parents, all with these permissions.
func (p perms) mkdirs(dir string) error {
	if dir = filepath.Clean(dir); IsDir(dir) {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := p.mkdirs(parent); err != nil {
			return err
		}
	}
	bits := uint32(0o777)
	if p.mode.set {
		bits = p.mode.bits
	}
	if err := syscall.Mkdir(dir, bits); errors.Is(err, fs.ErrExist) && IsDir(dir) {
		return nil
	} else if err != nil {
		return OSError(err, dir)
	}
	_, err := p.enforce(dir, false)
	return err
}
