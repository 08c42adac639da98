package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	accounts "brine/internal/host/user"
	"brine/internal/state"
	"brine/internal/value"
)

const redacted = "XXX-REDACTED-XXX"

type presentArgs struct {
	accountArgs
	OptionalGroups  bind.Names `salt:"optional_groups" doc:"Groups to join if they exist."`
	RemoveGroups    bool       `salt:"remove_groups" default:"True" doc:"Leave the groups that are not listed."`
	Password        string     `salt:"password" doc:"A hash, or with hash_password clear text."`
	HashPassword    bool       `salt:"hash_password" default:"False"`
	EnforcePassword bool       `salt:"enforce_password" default:"True" doc:"False sets the password only if there is none."`
	EmptyPassword   bool       `salt:"empty_password" default:"False"`
	PasswordLock    *bool      `salt:"password_lock"`
	Date            *int       `salt:"date" doc:"The password's last change, in days since 1970."`
	Mindays         *int       `salt:"mindays"`
	Maxdays         *int       `salt:"maxdays"`
	Warndays        *int       `salt:"warndays"`
	Inactdays       *int       `salt:"inactdays"`
	Expire          *int       `salt:"expire" doc:"The account's end, in days since 1970, or -1."`
	AllowUIDChange  bool       `salt:"allow_uid_change" default:"False"`
	AllowGIDChange  bool       `salt:"allow_gid_change" default:"False"`
	PersistHome     bool       `salt:"persist_home" default:"False" doc:"Move the files when home changes."`
}

// days are the wanted numbers, in the order of ageing.
func (a presentArgs) days() [len(ageing)]*int {
	if a.Expire != nil && *a.Expire == 0 {
		a.Expire = nil // formulas write 0 for "not set", where chage would end the account
	}
	return [...]*int{a.Date, a.Mindays, a.Maxdays, a.Warndays, a.Inactdays, a.Expire}
}

func present(ctx context.Context, call fn.Call, a presentArgs) (state.Plan, error) {
	for _, text := range []*string{a.Fullname, a.Roomnumber, a.Workphone} {
		if text != nil && strings.Contains(*text, ",") {
			return state.Plan{}, fmt.Errorf("Unsupported char ',' in %s", *text)
		}
	}
	existing, missing := sortGroups(ctx, a.groups())
	pending := strings.Join(missing, ",")
	if pending != "" && !call.Test {
		return state.Plan{}, fmt.Errorf("The following group(s) are not present: %s", pending)
	}
	if optional, _ := sortGroups(ctx, a.OptionalGroups); a.Groups != nil || len(optional) > 0 {
		a.Groups = new(bind.Names(append(existing, optional...)))
	}
	before, found, err := inspect(ctx, a.Name)
	if err == nil && a.HashPassword && a.Password != "" {
		a.Password, err = hashLike(ctx, before.shadow.hash, a.Password)
	}
	if err != nil {
		return state.Plan{}, err
	} else if found {
		return planUpdate(ctx, a, before, pending)
	}
	plan := state.Plan{Comment: "User " + a.Name + " set to be added", Apply: a.create}
	if pending != "" {
		plan.Comment += " (pending groups: " + pending + ")"
	}
	return plan, nil
}

func sortGroups(ctx context.Context, names []string) (existing, missing []string) {
	for _, name := range names {
		if _, err := accounts.LookupGroup(ctx, name); errors.Is(err, accounts.ErrNotFound) {
			missing = append(missing, name)
		} else {
			existing = append(existing, name)
		}
	}
	return existing, missing
}

// record is all that is known of a user.
type record struct {
	account
	shadow shadow
}

func inspect(ctx context.Context, name string) (r record, found bool, err error) {
	if r.account, found, err = lookup(ctx, name); found {
		r.shadow, err = readShadow(name)
	}
	return r, found, err
}

func (a presentArgs) create(ctx context.Context) (state.Done, error) {
	if err := add(ctx, a.accountArgs); err != nil {
		return refused("Failed to create new user "+a.Name, err), nil
	}
	created, _, err := inspect(ctx, a.Name)
	if err != nil {
		return state.Done{}, err
	}
	done := state.Done{Comment: "New user " + a.Name + " created", Changes: created.describe()}
	if !a.Createhome {
		done.Changes.Set("home", "")
	}
	a.EnforcePassword = true
	work := update{wanted: value.NewDict(0)}
	work.comparePassword(a, created.shadow)
	if err := work.apply(ctx, a.Name); err != nil {
		return done, fmt.Errorf("User %s created but failed to set its password: %w", a.Name, err)
	}
	if a.EmptyPassword {
		done.Changes.Set("password", "")
	} else if a.Password != "" {
		done.Changes.Set("password", redacted)
	}
	for i, days := range a.days() {
		if days != nil && (*days != 0 || i == 0) {
			done.Changes.Set(ageing[i].argument, *days)
		}
	}
	return done, nil
}

// refused keeps Salt's comment, and gives the tool's reason as a warning.
func refused(comment string, reason error) state.Done {
	return state.Done{Comment: comment, Failed: true, Warnings: []string{reason.Error()}}
}

func planUpdate(ctx context.Context, a presentArgs, before record, pendingGroups string) (state.Plan, error) {
	work, err := compare(ctx, a, before)
	upToDate := "User " + a.Name + " is present and up to date"
	if err != nil || work.wanted.Len() == 0 && pendingGroups == "" {
		return state.Plan{Comment: upToDate}, err
	}
	forecast := "The following user attributes are set to be changed:\n"
	for key, wanted := range work.wanted.Named() {
		forecast += key + ": " + value.Str(wanted) + "\n"
	}
	if pendingGroups != "" {
		forecast += "groups (pending creation): " + pendingGroups + "\n"
	}
	return state.Plan{Comment: forecast, Apply: func(ctx context.Context) (state.Done, error) {
		applyErr := work.apply(ctx, a.Name)
		after, _, err := inspect(ctx, a.Name)
		if err != nil {
			return state.Done{}, err
		}
		done := state.Done{Comment: upToDate, Changes: before.differences(after)}
		if done.Changes.Len() > 0 {
			done.Comment = "Updated user " + a.Name
		}
		left, err := compare(ctx, a, after)
		if err == nil && left.wanted.Len() > 0 {
			failure := refused("These values could not be changed: "+left.wanted.String(), cmp.Or(applyErr, errors.New("the tools reported success")))
			failure.Changes = done.Changes
			return failure, nil
		}
		return done, cmp.Or(err, applyErr)
	}}, nil
}

func (r record) differences(after record) *value.Dict {
	changes := value.NewDict(0)
	for _, pair := range [][2]*value.Dict{{r.describe(), after.describe()}, {r.shadow.describe(), after.shadow.describe()}} {
		for key, now := range pair[1].All() {
			if !value.Equal(now, pair[0].Get(key)) {
				changes.Set(key, now)
			}
		}
	}
	if changes.Has("passwd") {
		changes.Set("passwd", redacted)
	}
	return changes
}

type absentArgs struct {
	Name  string           `salt:"name,required"`
	Purge bool             `salt:"purge" default:"False" doc:"Also remove the home and the mail spool."`
	Force bool             `salt:"force" default:"False" doc:"Even if the user is logged in."`
	Local bind.Unsupported `salt:"local"`
}

func absent(ctx context.Context, _ fn.Call, a absentArgs) (state.Plan, error) {
	before, found, err := lookup(ctx, a.Name)
	if !found {
		return state.Unchanged("User %s is not present", a.Name), err
	}
	return state.Plan{Comment: "User " + a.Name + " set for removal", Apply: func(ctx context.Context) (state.Done, error) {
		warnings, err := remove(ctx, a.Name, a.Purge, a.Force)
		if err != nil {
			return refused("Failed to remove user "+a.Name, err), nil
		}
		changes := value.NewDict(0)
		_, gone := sortGroups(ctx, before.Groups)
		for _, group := range slices.Sorted(slices.Values(gone)) {
			changes.Set(group+" group", "removed")
		}
		changes.Set(a.Name, "removed")
		return state.Done{Comment: "Removed user " + a.Name, Changes: changes, Warnings: warnings}, nil
	}}, nil
}
