package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"brine/internal/fn"
	"brine/internal/host/user"
)

// Ownership holds the arguments that say who owns a file.
type Ownership struct {
	User  Account `salt:"user" doc:"The owner, by name or number."`
	Group Account `salt:"group" doc:"The group, by name or number."`
	Owner Account `salt:"owner" doc:"A common mistake for user, taken as such."`
}

// perms fails for an account that does not exist, except in a test, where an earlier state may yet make it.
func (o Ownership) perms(ctx context.Context, call fn.Call, mode Mode) (perms, error) {
	p, missing := permsOf(ctx, cmp.Or(o.User, o.Owner), o.Group, mode), ""
	if p.uid == unknownID {
		missing = fmt.Sprintf("User %s is not available ", p.user)
	}
	if p.gid == unknownID {
		missing += fmt.Sprintf("Group %s is not available", p.group)
	}
	if missing != "" && !call.Test {
		return p, errors.New(missing)
	}
	return p, nil
}

// orOurs fills in the user that Brine runs as, and the user's own group.
func (o Ownership) orOurs(ctx context.Context) Ownership {
	o.User = cmp.Or(o.User, o.Owner, userOf(ctx, uint32(os.Geteuid())))
	if !o.Group.Given() {
		account, _ := user.LookupID(ctx, o.User.uid(ctx)) // as in Salt, group 0 stands in
		o.Group = groupOf(ctx, uint32(account.GID))
	}
	return o
}

// Own gives a path, and all that is below it, to a user and a group. It reports whether anything needed that.
func (o Ownership) Own(ctx context.Context, path string, dryRun bool) (changed bool, err error) {
	want, paths := permsOf(ctx, cmp.Or(o.User, o.Owner), o.Group, Mode{}), []string{path}
	if st, err := stat(path, false); err != nil {
		return false, err
	} else if hasType(st, syscall.S_IFDIR) {
		for _, level := range walk(path, -1) {
			paths = append(append(paths, level.dirs...), level.files...)
		}
	}
	for _, path := range paths {
		if st, statErr := stat(path, false); statErr == nil && want.compare(st) != nil {
			if changed = true; !dryRun {
				_, failure := want.enforce(path, false)
				err = cmp.Or(err, failure)
			}
		}
	}
	return changed, err
}

// Check fails if the user or the group does not exist.
func (o Ownership) Check(ctx context.Context) error {
	p, missing := permsOf(ctx, cmp.Or(o.User, o.Owner), o.Group, Mode{}), []string(nil)
	if p.uid == unknownID {
		missing = append(missing, fmt.Sprintf("User %s does not exist", p.user))
	}
	if p.gid == unknownID {
		missing = append(missing, fmt.Sprintf("Group %s does not exist", p.group))
	}
	if len(missing) == 2 {
		missing[1] += "."
	}
	if missing != nil {
		return errors.New(strings.Join(missing, ". "))
	}
	return nil
}

// Mkdirs makes a directory and its missing parents for the user and the group.
func (o Ownership) Mkdirs(ctx context.Context, dir string) error {
	return permsOf(ctx, cmp.Or(o.User, o.Owner), o.Group, Mode{}).mkdirs(dir)
}
