// Package group manages groups, with shadow-utils' tools.
package group

import (
	"context"
	"errors"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/user"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the group execution and state module.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("group.info", "Return a group, or an empty mapping.", info),
		fn.Def("group.getent", "Return every group.", getent),
		fn.Def("group.add", "Create a group.", func(ctx context.Context, _ fn.Call, a addArgs) (bool, error) { return true, a.add(ctx) }),
		fn.Def("group.delete", "Remove a group.", func(ctx context.Context, _ fn.Call, a nameArgs) (bool, error) {
			return true, user.Administer(ctx, "groupdel", a.Name)
		}),
		fn.Def("group.chgid", "Change a group's GID.", func(ctx context.Context, _ fn.Call, a addArgs) (bool, error) {
			return true, user.Administer(ctx, "groupmod", a.Name, a.gidOptions()...)
		}),
		fn.Def("group.adduser", "Add a user to a group.", gpasswd("--add")),
		fn.Def("group.deluser", "Take a user out of a group.", removeMember),
		fn.Def("group.members", "Replace a group's members.", gpasswd("--members")),
	}
}

// States lists the state functions.
func (*Module) States() []state.Func {
	return []state.Func{
		state.Def("group.present", "Keep a group as described.", present),
		state.Def("group.absent", "Keep a group off the machine.", absent),
	}
}

type nameArgs struct {
	Name  string           `salt:"name,required"`
	Root  bind.Unsupported `salt:"root"`
	Local bind.Unsupported `salt:"local"`
}

func lookup(ctx context.Context, name string) (g user.Group, found bool, err error) {
	if g, err = user.LookupGroup(ctx, name); errors.Is(err, user.ErrNotFound) {
		return g, false, nil
	}
	return g, err == nil, err
}

func describe(g user.Group) *value.Dict {
	return value.DictOf("name", g.Name, "passwd", g.Passwd, "gid", g.GID, "members", value.ListFrom(g.Members))
}

func info(ctx context.Context, _ fn.Call, a nameArgs) (*value.Dict, error) {
	g, found, err := lookup(ctx, a.Name)
	if !found {
		return value.NewDict(0), err
	}
	return describe(g), nil
}

func getent(ctx context.Context, _ fn.Call, _ fn.None) (all []*value.Dict, err error) {
	groups, err := user.AllGroups(ctx)
	for _, g := range groups {
		all = append(all, describe(g))
	}
	return all, err
}

type addArgs struct {
	Name      string           `salt:"name,required"`
	GID       string           `salt:"gid"`
	System    bool             `salt:"system" default:"False"`
	Root      bind.Unsupported `salt:"root"`
	NonUnique bool             `salt:"non_unique" default:"False" doc:"Allow a GID that is in use."`
	Local     bind.Unsupported `salt:"local"`
}

func (a addArgs) gidOptions() []string {
	switch {
	case a.GID == "":
		return nil
	case a.NonUnique:
		return []string{"--gid", a.GID, "--non-unique"}
	}
	return []string{"--gid", a.GID}
}

func (a addArgs) add(ctx context.Context) error {
	options := a.gidOptions()
	if a.System {
		options = append(options, "--system")
	}
	return user.Administer(ctx, "groupadd", a.Name, options...)
}

type memberArgs struct {
	Name  string     `salt:"name,required"`
	Users bind.Names `salt:"username,required,alias=members_list"`
}

func gpasswd(option string) func(context.Context, fn.Call, memberArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a memberArgs) (bool, error) {
		return true, user.Administer(ctx, "gpasswd", a.Name, option, strings.Join(a.Users, ","))
	}
}

// removeMember spares gpasswd a user who is no member, for whom it would fail.
func removeMember(ctx context.Context, call fn.Call, a memberArgs) (bool, error) {
	if g, err := user.LookupGroup(ctx, a.Name); err != nil || len(among(a.Users, g.Members, true)) == 0 {
		return true, err
	}
	return gpasswd("--delete")(ctx, call, a)
}
