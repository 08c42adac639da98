// Package user looks up users and groups without cgo: first in /etc/passwd and
// /etc/group, then through getent, which reaches LDAP and the rest of NSS.
package user

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"brine/internal/host/run"
)

// ErrNotFound is the error for a user or group that does not exist.
var ErrNotFound = errors.New("does not exist")

// User is an entry of the passwd database.
type User struct {
	Name, Passwd       string
	UID, GID           int
	Gecos, Home, Shell string
}

// Group is an entry of the group database.
type Group struct {
	Name, Passwd string
	GID          int
	// Members leaves out the users whose primary group this is. It is shared: do not change it.
	Members []string
}

var (
	users  = database[User]{name: "passwd", noun: "user", path: "/etc/passwd", parse: parseUser}
	groups = database[Group]{name: "group", noun: "group", path: "/etc/group", parse: parseGroup}
)

// Lookup finds a user by name.
func Lookup(ctx context.Context, name string) (User, error) { return users.byName(ctx, name) }

// LookupID finds a user by UID.
func LookupID(ctx context.Context, uid int) (User, error) { return users.byID(ctx, uid) }

// Current is the user that this process runs as.
func Current(ctx context.Context) (User, error) { return LookupID(ctx, os.Geteuid()) }

// LookupGroup finds a group by name.
func LookupGroup(ctx context.Context, name string) (Group, error) { return groups.byName(ctx, name) }

// LookupGroupID finds a group by GID.
func LookupGroupID(ctx context.Context, gid int) (Group, error) { return groups.byID(ctx, gid) }

// All lists the users that NSS is willing to enumerate.
func All(ctx context.Context) ([]User, error) { return users.all(ctx) }

// AllGroups lists the groups that NSS is willing to enumerate.
func AllGroups(ctx context.Context) ([]Group, error) { return groups.all(ctx) }

// Name is the name of a UID, or its digits if it has none.
func Name(ctx context.Context, uid int) string {
	if u, err := LookupID(ctx, uid); err == nil {
		return u.Name
	}
	return strconv.Itoa(uid)
}

// GroupName is the name of a GID, or its digits if it has none.
func GroupName(ctx context.Context, gid int) string {
	if g, err := LookupGroupID(ctx, gid); err == nil {
		return g.Name
	}
	return strconv.Itoa(gid)
}

// ExpandHome replaces a leading ~ or ~name, as a shell does. An unknown user leaves the path as it is.
func ExpandHome(ctx context.Context, path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	home := os.Getenv("HOME")
	if name != "" {
		u, _ := Lookup(ctx, name)
		home = u.Home
	} else if home == "" {
		u, _ := Current(ctx)
		home = u.Home
	}
	if home == "" {
		return path
	}
	if path == first {
		return home
	}
	return strings.TrimSuffix(home, "/") + path[len(first):]
}

// GroupIDs lists the user's groups, the primary one first.
func (u User) GroupIDs(ctx context.Context) ([]int, error) {
	gids := []int{u.GID}
	add := func(gid int) {
		if !slices.Contains(gids, gid) {
			gids = append(gids, gid)
		}
	}
	local, err := groups.local()
	if err != nil {
		return nil, err
	}
	for _, g := range local {
		if slices.Contains(g.Members, u.Name) {
			add(g.GID)
		}
	}
	// musl's getent has no initgroups database, and no NSS to ask either.
	line, _ := getent(ctx, "initgroups", u.Name)
	for field := range strings.FieldsSeq(strings.TrimPrefix(line, u.Name)) {
		if gid, err := strconv.Atoi(field); err == nil {
			add(gid)
		}
	}
	return gids, ctx.Err()
}

// GroupNames lists the user's groups in order of name. Groups that share a GID are told apart.
func (u User) GroupNames(ctx context.Context) ([]string, error) {
	gids, err := u.GroupIDs(ctx)
	if err != nil {
		return nil, err
	}
	local, err := groups.local()
	names, named := []string{GroupName(ctx, u.GID)}, map[int]bool{}
	for _, g := range local {
		if slices.Contains(g.Members, u.Name) {
			names, named[g.GID] = append(names, g.Name), true
		}
	}
	for _, gid := range gids {
		if !named[gid] {
			names = append(names, GroupName(ctx, gid))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Administer runs one of shadow-utils' tools, such as usermod, on a user or group.
func Administer(ctx context.Context, tool, name string, options ...string) error {
	if err := run.Operands("user or group name", name); err != nil {
		return err
	}
	_, err := run.Cmd{Argv: slices.Concat([]string{tool}, options, []string{"--", name})}.Finish(ctx)
	return err
}

// Identity is what a child process needs to run as the user.
func (u User) Identity(ctx context.Context) (*run.Identity, error) {
	gids, err := u.GroupIDs(ctx)
	return &run.Identity{UID: u.UID, GID: u.GID, Groups: gids}, err
}

// Env names the user and its home to a child process.
func (u User) Env() []string {
	return []string{"HOME=" + u.Home, "USER=" + u.Name, "LOGNAME=" + u.Name}
}

// As returns the command set to run as the named user. An empty name means this process's user.
func As(ctx context.Context, name string, cmd run.Cmd) (run.Cmd, error) {
	if name == "" {
		if home := ExpandHome(ctx, "~"); home != "~" { // systemd gives root's services no HOME
			cmd.Env = append([]string{"HOME=" + home}, cmd.Env...)
		}
		return cmd, nil
	}
	u, err := Lookup(ctx, name)
	if err != nil {
		return cmd, err
	}
	cmd.Env = append(u.Env(), cmd.Env...)
	cmd.As, err = u.Identity(ctx)
	return cmd, err
}

func (u User) key() (string, int)  { return u.Name, u.UID }
func (g Group) key() (string, int) { return g.Name, g.GID }

func parseUser(fields []string) (User, bool) {
	if len(fields) != 7 {
		return User{}, false
	}
	uid, badUID := strconv.Atoi(fields[2])
	gid, badGID := strconv.Atoi(fields[3])
	u := User{Name: fields[0], Passwd: fields[1], UID: uid, GID: gid, Gecos: fields[4], Home: fields[5], Shell: fields[6]}
	return u, badUID == nil && badGID == nil
}

func parseGroup(fields []string) (Group, bool) {
	if len(fields) != 4 {
		return Group{}, false
	}
	gid, err := strconv.Atoi(fields[2])
	members := strings.FieldsFunc(fields[3], func(r rune) bool { return r == ',' })
	return Group{Name: fields[0], Passwd: fields[1], GID: gid, Members: members}, err == nil
}
