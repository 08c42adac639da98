package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	accounts "brine/internal/host/user"
	"brine/internal/output"
	"brine/internal/value"
)

// update is the way from an account to the one that is wanted.
type update struct {
	// wanted names each difference as Salt's comments do.
	wanted *value.Dict
	// usermod and chage are those tools' options. Each of passwd's takes a run of its own.
	usermod, chage, passwd []string
	hash, missingHome      string
}

func (u *update) modify(key string, wanted any, options ...string) {
	u.wanted.Set(key, wanted)
	u.usermod = append(u.usermod, options...)
}

func compare(ctx context.Context, a presentArgs, now record) (update, error) {
	u := update{wanted: value.NewDict(0)}
	if _, err := accounts.LookupGroup(ctx, a.Name); err == nil && a.Usergroup != nil && *a.Usergroup {
		a.GID = a.Name
	}
	primary, err := u.compareIDs(ctx, a, now)
	u.compareGroups(ctx, a, now, primary)
	if a.Home != "" && a.Home != now.Home {
		u.modify("home", a.Home, homeOptions(a.Home, a.PersistHome)...)
	}
	if home := cmp.Or(a.Home, now.Home); a.Createhome && !exists(home) {
		u.missingHome = home
		u.wanted.Set("homeDoesNotExist", home)
	}
	if a.Shell != "" && a.Shell != now.Shell {
		u.modify("shell", a.Shell, "--shell", a.Shell)
	}
	u.comparePassword(a, now.shadow)
	for i, text := range a.gecosWanted() {
		if text != nil && *text != now.gecos()[i] {
			u.modify(gecosFields[i], *text, "--comment", a.gecosOver(now.gecos()))
		}
	}
	return u, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// compareIDs returns the GID that the user is to have.
func (u *update) compareIDs(ctx context.Context, a presentArgs, now record) (gid int, err error) {
	refusals := value.NewList(0)
	change := func(what string, from int, to string, allowed bool) {
		u.modify(what, to, "--"+what, to)
		if !allowed {
			refusals.Append(fmt.Sprintf("Changing %[1]s (%d -> %s) not permitted, set allow_%[1]s_change to True to force this change. "+
				"Note that this will not change file ownership.", what, from, to))
		}
	}
	if a.UID != "" && a.UID != "0" && string(a.UID) != strconv.Itoa(now.UID) {
		if change("uid", now.UID, string(a.UID), a.AllowUIDChange); !a.Unique {
			u.usermod = append(u.usermod, "--non-unique")
		}
	}
	if gid, err = strconv.Atoi(cmp.Or(a.GID, strconv.Itoa(now.GID))); err != nil {
		group, err := accounts.LookupGroup(ctx, a.GID)
		if gid = group.GID; err != nil {
			gid = -1
		}
	}
	if gid != now.GID {
		change("gid", now.GID, a.GID, a.AllowGIDChange)
	}
	if refusals.Len() > 0 {
		return gid, errors.New(output.Explain("Encountered error checking for needed changes", refusals))
	}
	return gid, nil
}

// compareGroups leaves out the primary group, old and new, which needs no listing.
func (u *update) compareGroups(ctx context.Context, a presentArgs, now record, primary int) {
	if a.Groups == nil {
		return
	}
	wanted := slices.Clone(a.groups())
	if !a.RemoveGroups {
		wanted = append(wanted, now.Groups...)
	}
	hasGID := func(name string, gid int) bool { return isGroup(ctx, name, strconv.Itoa(gid)) }
	wanted = slices.DeleteFunc(wanted, func(name string) bool {
		return hasGID(name, primary) || hasGID(name, now.GID) && !slices.Contains(a.groups(), name)
	})
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	current := slices.DeleteFunc(slices.Clone(now.Groups), func(name string) bool {
		return hasGID(name, primary) || hasGID(name, now.GID) || name == a.Name && !slices.Contains(wanted, name)
	})
	if !slices.Equal(current, wanted) {
		u.modify("groups", value.ListFrom(wanted), groupOptions(wanted, !a.RemoveGroups)...)
	}
}

func (u *update) comparePassword(a presentArgs, now shadow) {
	hash, locked := now.hash, strings.HasPrefix(now.hash, "!")
	// Red Hat's useradd and passwd write two marks where Debian's write one.
	if bare := strings.TrimLeft(hash, "!"); locked && bare == "" {
		hash = unset
	} else if a.PasswordLock != nil {
		hash = bare
	}
	lock := a.PasswordLock != nil && *a.PasswordLock
	switch {
	case a.EmptyPassword && hash != "" && (!lock || hash != unset):
		u.passwd, locked = append(u.passwd, "--delete"), false
		u.wanted.Set("empty_password", true)
	case !a.EmptyPassword && a.Password != "" && hash != a.Password && now.hash != a.Password && (a.EnforcePassword || hash == unset):
		if u.hash = a.Password; lock { // in one step, so that the password never works
			u.hash = "!" + strings.TrimPrefix(a.Password, "!")
		}
		locked = strings.HasPrefix(u.hash, "!")
		u.wanted.Set("passwd", redacted)
	}
	for i, days := range a.days() {
		if days != nil && *days != now.days[i] {
			u.chage = append(u.chage, ageing[i].option, strconv.Itoa(*days))
			u.wanted.Set(ageing[i].argument, *days)
		}
	}
	if u.hash != "" && a.Date != nil { // a new password moves the date
		u.chage = append(u.chage, ageing[0].option, strconv.Itoa(*a.Date))
	}
	// Unlocking an account that has no password would open it to anyone.
	if a.PasswordLock != nil && lock != locked && (lock || cmp.Or(u.hash, hash) != unset) {
		u.passwd = append(u.passwd, map[bool]string{true: "--lock", false: "--unlock"}[lock])
		u.wanted.Set("password_lock", lock)
	}
}

func (u update) apply(ctx context.Context, name string) error {
	var errs []error
	if u.hash != "" {
		errs = append(errs, setHash(ctx, name, u.hash))
	}
	for _, option := range u.passwd {
		errs = append(errs, accounts.Administer(ctx, "passwd", name, option))
	}
	if len(u.chage) > 0 {
		errs = append(errs, accounts.Administer(ctx, "chage", name, u.chage...))
	}
	if len(u.usermod) > 0 {
		errs = append(errs, accounts.Administer(ctx, "usermod", name, u.usermod...))
	}
	if u.missingHome != "" && !exists(u.missingHome) {
		errs = append(errs, makeHome(ctx, name, u.missingHome))
	}
	return errors.Join(errs...)
}

func makeHome(ctx context.Context, name, home string) error {
	owner, err := accounts.Lookup(ctx, name)
	if err == nil {
		err = os.MkdirAll(home, 0o755)
	}
	if err != nil {
		return err
	}
	return os.Lchown(home, owner.UID, owner.GID)
}
