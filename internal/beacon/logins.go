package beacon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"brine/internal/bind"
	"brine/internal/host/clock"
	"brine/internal/host/procfs"
	"brine/internal/host/user"
	"brine/internal/value"
)

type loginConfig struct {
	Users    bind.Map[loginFilter] `salt:"users"`
	Groups   bind.Map[loginFilter] `salt:"groups"`
	Defaults loginFilter           `salt:"defaults"`
	Types    struct {
		Login  int `salt:"login" default:"7"`
		Logout int `salt:"logout" default:"8"`
	} `salt:"ut_type"`
}

type loginFilter struct {
	Range *clock.Range `salt:"time_range"`
}

// Wtmp fires for each login and logout that the file at path records.
func Wtmp(path string) Kind { return loginKind("wtmp", path, true) }

// Btmp fires for each failed login that the file at path records.
func Btmp(path string) Kind { return loginKind("btmp", path, false) }

func loginKind(name, path string, sessions bool) Kind {
	return Def(name, func(ctx context.Context, config loginConfig, out *Sink) error {
		records := tail{path: path, split: splitLogins}
		defer records.close()
		onLine := map[string]string{}
		return out.Poll(ctx, func() error {
			var failure error
			err := records.read(func(record []byte) {
				login := procfs.ParseLogin(record)
				data := loginEvent(login)
				if sessions {
					config.addAction(data, login, onLine)
				}
				wanted, err := config.wants(ctx, data.Text("user"))
				if err != nil {
					failure = err
				}
				if wanted {
					out.Emit("", data)
				}
			})
			return errors.Join(err, failure)
		})
	},
		is[*value.Dict]("users", "User configuration for "+name+" beacon must be a dictionary."),
		is[*value.Dict]("groups", "Group configuration for "+name+" beacon must be a dictionary."),
		is[*value.Dict]("defaults", "Defaults configuration for "+name+" beacon must be a dictionary."))
}

func splitLogins(data []byte, _ bool) (int, []byte, error) {
	if size := procfs.LoginSize(); len(data) >= size {
		return size, data[:size], nil
	}
	return 0, nil, nil
}

func loginEvent(l procfs.Login) *value.Dict {
	return value.DictOf("type", l.Type, "PID", l.PID, "line", l.Line, "inittab", l.Inittab, "user", l.User, "hostname", l.Host,
		"exit_status", l.Exit, "session", l.Session, "time", l.Seconds, "addr", int64(l.Addr))
}

// addAction also names the user of a logout, whose record has only the terminal.
func (c loginConfig) addAction(data *value.Dict, login procfs.Login, onLine map[string]string) {
	switch login.Type {
	case c.Types.Login:
		data.Set("action", "login")
		onLine[login.Line] = login.User
	case c.Types.Logout:
		data.Set("action", "logout")
		if name, ok := onLine[login.Line]; ok {
			data.Set("user", name)
			delete(onLine, login.Line)
		}
	}
}

func (c loginConfig) wants(ctx context.Context, name string) (wanted bool, failure error) {
	filter, listed := c.Users.Get(name)
	for groupName, ofGroup := range c.Groups.All() {
		if listed {
			break
		}
		group, err := user.LookupGroup(ctx, groupName)
		if err != nil {
			failure = fmt.Errorf("group %s: %w", groupName, err)
		}
		filter, listed = ofGroup, slices.Contains(group.Members, name)
	}
	if !listed && len(c.Users)+len(c.Groups) > 0 {
		return false, failure
	}
	if filter.Range == nil {
		filter = c.Defaults
	}
	return filter.Range == nil || filter.Range.Contains(time.Now()), failure
}
