package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/user"
	"brine/internal/state"
	"brine/internal/value"
)

type presentArgs struct {
	addArgs
	Addusers bind.Names  `salt:"addusers" doc:"Users who must be members."`
	Delusers bind.Names  `salt:"delusers" doc:"Users who must not be."`
	Members  *bind.Names `salt:"members" doc:"All the members."`
}

func present(ctx context.Context, _ fn.Call, a presentArgs) (state.Plan, error) {
	switch _, badGID := strconv.Atoi(a.GID); {
	case a.Members != nil && (a.Addusers != nil || a.Delusers != nil):
		return state.Plan{Comment: `Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. `, Undecided: true}, nil
	case len(among(a.Addusers, a.Delusers, true)) > 0:
		return state.Plan{Comment: "Error. Same user(s) can not be added and deleted simultaneously", Undecided: true}, nil
	case a.GID != "" && badGID != nil:
		return state.Plan{}, errors.New("Invalid gid")
	}
	g, found, err := lookup(ctx, a.Name)
	if !found {
		return state.Plan{Comment: "Group " + a.Name + " set to be added", Apply: a.create}, err
	}
	due := a.differences(g)
	if due.Len() == 0 {
		return state.Unchanged("Group %s is present and up to date", a.Name), nil
	}
	comment := "The following group attributes are set to be changed:\n"
	for key, wanted := range due.Named() {
		comment += key + ": " + value.Str(wanted) + "\n"
	}
	return state.Plan{Comment: comment, Apply: func(ctx context.Context) (state.Done, error) {
		done := state.Done{Comment: comment, Changes: value.DictOf("Final", "All changes applied successfully")}
		_, err := a.settle(ctx, &done, comment+"Some changes could not be applied")
		return done, err
	}}, nil
}

// among gives those of names that are, or are not, in others.
func among(names, others []string, in bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) != in })
}

func (a presentArgs) differences(g user.Group) *value.Dict {
	due := value.NewDict(0)
	if gid, _ := strconv.Atoi(a.GID); gid != 0 && gid != g.GID {
		due.Set("gid", gid)
	}
	if a.Members != nil && len(*a.Members) == 0 {
		a.Delusers = g.Members
	} else if a.Members != nil && len(among(*a.Members, g.Members, false))+len(among(g.Members, *a.Members, false)) > 0 {
		due.Set("members", value.ListFrom(*a.Members))
	}
	if joining := among(a.Addusers, g.Members, false); len(joining) > 0 {
		due.Set("addusers", value.ListFrom(joining))
	}
	if leaving := among(a.Delusers, g.Members, true); len(leaving) > 0 {
		due.Set("delusers", value.ListFrom(leaving))
	}
	return due
}

// settle makes the changes that are due, and fails done with what would not change.
func (a presentArgs) settle(ctx context.Context, done *state.Done, failure string) (user.Group, error) {
	g, err := user.LookupGroup(ctx, a.Name)
	if err != nil {
		return g, err
	}
	try := func(tool string, options ...string) {
		if err := user.Administer(ctx, tool, a.Name, options...); err != nil {
			done.Warnings = append(done.Warnings, err.Error())
		}
	}
	due := a.differences(g)
	if due.Has("gid") {
		try("groupmod", a.gidOptions()...)
	}
	if due.Has("members") {
		try("gpasswd", "--members", strings.Join(*a.Members, ","))
	}
	for _, name := range due.List("addusers").Strings() {
		try("gpasswd", "--add", name)
	}
	for _, name := range due.List("delusers").Strings() {
		try("gpasswd", "--delete", name)
	}
	g, err = user.LookupGroup(ctx, a.Name)
	if left := a.differences(g); left.Len() > 0 {
		done.Comment, done.Changes, done.Failed = failure, value.DictOf("Failed", left), true
	}
	return g, err
}

func (a presentArgs) create(ctx context.Context) (state.Done, error) {
	if gid, err := strconv.Atoi(a.GID); err == nil && !a.NonUnique {
		if owner, err := user.LookupGroupID(ctx, gid); err == nil {
			return state.Done{}, fmt.Errorf("Group %s is not present but gid %d is already taken by group %s", a.Name, gid, owner.Name)
		}
	}
	if err := a.add(ctx); err != nil {
		return state.Done{Comment: "Failed to create new group " + a.Name, Failed: true, Warnings: []string{err.Error()}}, nil
	}
	done := state.Done{Comment: "New group " + a.Name + " created"}
	g, err := a.settle(ctx, &done, "Group "+a.Name+" has been created but, some changes could not be applied")
	if !done.Failed {
		done.Changes = describe(g)
	}
	return done, err
}

func absent(ctx context.Context, _ fn.Call, a nameArgs) (state.Plan, error) {
	if _, found, err := lookup(ctx, a.Name); !found {
		return state.Unchanged("Group not present"), err
	}
	return state.Plan{Comment: "Group " + a.Name + " is set for removal", Apply: func(ctx context.Context) (state.Done, error) {
		if err := user.Administer(ctx, "groupdel", a.Name); err != nil {
			return state.Done{Comment: "Failed to remove group " + a.Name, Failed: true, Warnings: []string{err.Error()}}, nil
		}
		return state.Done{Comment: "Removed group " + a.Name, Changes: value.DictOf(a.Name, "")}, nil
	}}, nil
}
