// Package user manages accounts and their passwords, with shadow-utils' tools.
package user

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/run"
	accounts "brine/internal/host/user"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the user and shadow execution modules, and the user states.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("user.info", "Return an account, or an empty mapping.", info),
		fn.Def("user.getent", "Return every account.", getent),
		fn.Def("user.list_users", "List the accounts' names.", listUsers),
		fn.Def("user.list_groups", "List a user's groups.", func(ctx context.Context, _ fn.Call, a nameArgs) ([]string, error) {
			found, _, err := lookup(ctx, a.Name)
			return found.Groups, err
		}),
		fn.Def("user.primary_group", "Return the name of a user's primary group.", func(ctx context.Context, _ fn.Call, a nameArgs) (string, error) {
			u, err := accounts.Lookup(ctx, a.Name)
			return accounts.GroupName(ctx, u.GID), err
		}),
		fn.Def("user.add", "Create an account.", func(ctx context.Context, _ fn.Call, a accountArgs) (bool, error) { return true, add(ctx, a) }),
		fn.Def("user.delete", "Remove an account.", func(ctx context.Context, _ fn.Call, a deleteArgs) (bool, error) {
			_, err := remove(ctx, a.Name, a.Remove, a.Force)
			return true, err
		}),
		fn.Def("user.chuid", "Change a user's UID.", changing("--uid")),
		fn.Def("user.chgid", "Change a user's primary group.", changing("--gid")),
		fn.Def("user.chshell", "Change a user's shell.", changing("--shell")),
		fn.Def("user.rename", "Change a user's name.", changing("--login")),
		fn.Def("user.chhome", "Change a user's home.", func(ctx context.Context, _ fn.Call, a homeArgs) (bool, error) {
			return true, accounts.Administer(ctx, "usermod", a.Name, homeOptions(a.Home, a.Persist)...)
		}),
		fn.Def("user.chgroups", "Set a user's supplementary groups.", func(ctx context.Context, _ fn.Call, a groupsArgs) (bool, error) {
			return true, accounts.Administer(ctx, "usermod", a.Name, groupOptions(a.Groups, a.Append)...)
		}),
	}
	for i, field := range gecosFields {
		funcs = append(funcs, fn.Def("user.ch"+field, "Change a user's "+field+" field.", changingGecos(i)))
	}
	return append(funcs, shadowFuncs()...)
}

// States lists the state functions.
func (*Module) States() []state.Func {
	return []state.Func{
		state.Def("user.present", "Keep an account as described.", present),
		state.Def("user.absent", "Keep an account off the machine.", absent),
	}
}

// gecosFields are the parts of passwd's comment field, in order.
var gecosFields = [5]string{"fullname", "roomnumber", "workphone", "homephone", "other"}

// account is what user.info returns.
type account struct {
	accounts.User
	Groups []string
}

func (a account) gecos() (fields [5]string) {
	copy(fields[:], strings.SplitN(a.Gecos, ",", len(fields)))
	return fields
}

func joinGecos(fields [5]string) string { return strings.TrimRight(strings.Join(fields[:], ","), ",") }

func (a account) describe() *value.Dict {
	described := value.DictOf("gid", a.GID, "groups", value.ListFrom(a.Groups), "home", a.Home, "name", a.Name, "passwd", a.Passwd, "shell", a.Shell, "uid", a.UID)
	for i, text := range a.gecos() {
		described.Set(gecosFields[i], text)
	}
	return described
}

func lookup(ctx context.Context, name string) (a account, found bool, err error) {
	if a.User, err = accounts.Lookup(ctx, name); errors.Is(err, accounts.ErrNotFound) {
		return a, false, nil
	} else if err == nil {
		a.Groups, err = a.GroupNames(ctx)
	}
	return a, err == nil, err
}

type nameArgs struct {
	Name string           `salt:"name,required"`
	Root bind.Unsupported `salt:"root"`
}

func info(ctx context.Context, _ fn.Call, a nameArgs) (*value.Dict, error) {
	found, ok, err := lookup(ctx, a.Name)
	if !ok {
		return value.NewDict(0), err
	}
	return found.describe(), nil
}

func getent(ctx context.Context, _ fn.Call, _ fn.None) (all []*value.Dict, err error) {
	users, err := accounts.All(ctx)
	for _, u := range users {
		groups, err := u.GroupNames(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, account{u, groups}.describe())
	}
	return all, err
}

func listUsers(ctx context.Context, _ fn.Call, _ fn.None) (names []string, err error) {
	users, err := accounts.All(ctx)
	for _, u := range users {
		names = append(names, u.Name)
	}
	slices.Sort(names)
	return names, err
}

// accountArgs describe an account, to user.add and user.present alike.
type accountArgs struct {
	Name       string           `salt:"name,required"`
	UID        identifier       `salt:"uid"`
	GID        string           `salt:"gid" doc:"The primary group's name or GID."`
	Groups     *bind.Names      `salt:"groups" doc:"The supplementary groups. None leaves them alone."`
	Home       string           `salt:"home"`
	Shell      string           `salt:"shell"`
	Unique     bool             `salt:"unique" default:"True" doc:"False allows a UID that is in use."`
	System     bool             `salt:"system" default:"False"`
	Fullname   *string          `salt:"fullname"`
	Roomnumber *string          `salt:"roomnumber"`
	Workphone  *string          `salt:"workphone"`
	Homephone  *string          `salt:"homephone"`
	Other      *string          `salt:"other"`
	Createhome bool             `salt:"createhome" default:"True"`
	Loginclass string           `salt:"loginclass" doc:"Has no effect on Linux."`
	Nologinit  bool             `salt:"nologinit" default:"False" doc:"Leave the user out of lastlog and faillog."`
	Root       bind.Unsupported `salt:"root"`
	Usergroup  *bool            `salt:"usergroup" doc:"Whether the primary group is one of the user's name. None follows login.defs."`
	Local      bind.Unsupported `salt:"local"`
}

// identifier is a UID in digits. Empty text, which templates often give, is none.
type identifier string

func (id *identifier) UnmarshalValue(v any) error {
	if _, err := strconv.ParseUint(value.Str(v), 10, 32); err != nil && v != "" {
		return bind.Mismatch("a UID", v)
	}
	*id = identifier(value.Str(v))
	return nil
}

func (a accountArgs) groups() []string {
	if a.Groups == nil {
		return nil
	}
	return *a.Groups
}

func (a accountArgs) gecosWanted() [5]*string {
	return [5]*string{a.Fullname, a.Roomnumber, a.Workphone, a.Homephone, a.Other}
}

// gecosOver lays the given fields over those that an account has.
func (a accountArgs) gecosOver(fields [5]string) string {
	for i, text := range a.gecosWanted() {
		if text != nil {
			fields[i] = *text
		}
	}
	return joinGecos(fields)
}

func add(ctx context.Context, a accountArgs) error {
	// useradd would refuse to make a group of the user's name that is already there.
	if _, err := accounts.LookupGroup(ctx, a.Name); err == nil && a.GID == "" {
		if a.Usergroup != nil && *a.Usergroup || a.Usergroup == nil && slices.Contains(a.groups(), a.Name) {
			a.GID = a.Name
		}
	}
	if groups := a.groups(); len(groups) == 1 && isGroup(ctx, groups[0], a.GID) {
		a.Groups = nil // as in Salt, the primary group alone is not listed as a supplementary one too
	}
	var options []string
	for _, option := range [][2]string{
		{"--shell", a.Shell}, {"--uid", string(a.UID)}, {"--gid", a.GID}, {"--home-dir", a.Home},
		{"--groups", strings.Join(a.groups(), ",")}, {"--comment", a.gecosOver([5]string{})},
	} {
		if option[1] != "" {
			options = append(options, option[0]+"="+option[1])
		}
	}
	for flag, on := range map[string]bool{
		"--create-home": a.Createhome, "--no-create-home": !a.Createhome, "--no-log-init": a.Nologinit,
		"--non-unique": !a.Unique && a.UID != "", "--system": a.System,
		"--user-group": a.GID == "" && a.Usergroup != nil && *a.Usergroup, "--no-user-group": a.Usergroup != nil && !*a.Usergroup,
	} {
		if on {
			options = append(options, flag)
		}
	}
	return accounts.Administer(ctx, "useradd", a.Name, options...)
}

// isGroup reports whether id, a name or a GID, means the named group.
func isGroup(ctx context.Context, name, id string) bool {
	group, err := accounts.LookupGroup(ctx, name)
	return name == id || err == nil && strconv.Itoa(group.GID) == id
}

type deleteArgs struct {
	Name   string           `salt:"name,required"`
	Remove bool             `salt:"remove" default:"False" doc:"Also remove the home and the mail spool."`
	Force  bool             `salt:"force" default:"False" doc:"Even if the user is logged in."`
	Root   bind.Unsupported `salt:"root"`
}

// remove warns of the files that outlive the account.
func remove(ctx context.Context, name string, files, force bool) (warnings []string, err error) {
	var options []string
	if files {
		options = append(options, "--remove")
	}
	if force {
		options = append(options, "--force")
	}
	err = accounts.Administer(ctx, "userdel", name, options...)
	const filesLeft = 12 // the account itself is gone
	if exit, ok := errors.AsType[*run.ExitError](err); ok && exit.Result.Code == filesLeft {
		return []string{exit.Result.Complaint()}, nil
	}
	return nil, err
}

type changeArgs struct {
	Name  string           `salt:"name,required"`
	Value string           `salt:"value,required,alias=uid,alias=gid,alias=shell,alias=new_name,alias=fullname,alias=roomnumber,alias=workphone,alias=homephone,alias=other"`
	Root  bind.Unsupported `salt:"root"`
}

func changing(option string) func(context.Context, fn.Call, changeArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a changeArgs) (bool, error) {
		return true, accounts.Administer(ctx, "usermod", a.Name, option, a.Value)
	}
}

func changingGecos(field int) func(context.Context, fn.Call, changeArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a changeArgs) (bool, error) {
		u, err := accounts.Lookup(ctx, a.Name)
		if err != nil {
			return false, err
		}
		fields := account{User: u}.gecos()
		fields[field] = a.Value
		return true, accounts.Administer(ctx, "usermod", a.Name, "--comment", joinGecos(fields))
	}
}

type homeArgs struct {
	Name    string `salt:"name,required"`
	Home    string `salt:"home,required"`
	Persist bool   `salt:"persist" default:"False" doc:"Move the old home's files."`
}

func homeOptions(home string, move bool) []string {
	if move {
		return []string{"--home", home, "--move-home"}
	}
	return []string{"--home", home}
}

type groupsArgs struct {
	Name   string     `salt:"name,required"`
	Groups bind.Names `salt:"groups,required"`
	Append bool       `salt:"append" default:"False" doc:"Keep the groups that the user has."`
}

func groupOptions(groups []string, keep bool) []string {
	if keep {
		return []string{"--groups", strings.Join(groups, ","), "--append"}
	}
	return []string{"--groups", strings.Join(groups, ",")}
}
