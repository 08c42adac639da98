package user

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/run"
	accounts "brine/internal/host/user"
	"brine/internal/value"
)

// ageing lists the numbers of a shadow entry in order: each one's key in shadow.info, its argument, and its option of chage.
var ageing = [6]struct{ key, argument, option string }{
	{"lstchg", "date", "--lastday"}, {"min", "mindays", "--mindays"}, {"max", "maxdays", "--maxdays"},
	{"warn", "warndays", "--warndays"}, {"inact", "inactdays", "--inactive"}, {"expire", "expire", "--expiredate"},
}

// unset is the hash of an account that was never given a password.
const unset = "!"

// shadow is an entry of /etc/shadow. An empty number is -1.
type shadow struct {
	name, hash string
	days       [len(ageing)]int
}

func shadowFuncs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("shadow.info", "Return a user's password hash and ageing.", func(_ context.Context, _ fn.Call, a nameArgs) (*value.Dict, error) {
			entry, err := readShadow(a.Name)
			return entry.describe(), err
		}),
		fn.Def("shadow.default_hash", "Return the hash of an account without a password.", func(context.Context, fn.Call, fn.None) (string, error) {
			return unset, nil
		}),
		fn.Def("shadow.gen_password", "Hash a password for shadow.set_password.", genPassword),
		fn.Def("random.shadow_hash", "Return the hash of a password, for /etc/shadow.", shadowHash),
		fn.Def("shadow.set_password", "Set a user's password hash.", func(ctx context.Context, _ fn.Call, a passwordArgs) (bool, error) {
			return true, setHash(ctx, a.Name, a.Password)
		}),
		fn.Def("shadow.del_password", "Let a user log in without a password.", passwd("--delete")),
		fn.Def("shadow.lock_password", "Disable a user's password.", passwd("--lock")),
		fn.Def("shadow.unlock_password", "Enable a user's password again.", passwd("--unlock")),
	}
	for _, field := range ageing {
		funcs = append(funcs, fn.Def("shadow.set_"+field.argument, "Set what chage "+field.option+" does.", func(ctx context.Context, _ fn.Call, a daysArgs) (bool, error) {
			return true, accounts.Administer(ctx, "chage", a.Name, field.option, a.Days)
		}))
	}
	return funcs
}

type daysArgs struct {
	Name string `salt:"name,required"`
	Days string `salt:"days,required,alias=date,alias=mindays,alias=maxdays,alias=warndays,alias=inactdays,alias=expire"`
}

type passwordArgs struct {
	Name     string `salt:"name,required"`
	Password string `salt:"password,required" doc:"A hash, not clear text."`
}

func passwd(option string) func(context.Context, fn.Call, nameArgs) (bool, error) {
	return func(ctx context.Context, _ fn.Call, a nameArgs) (bool, error) {
		return true, accounts.Administer(ctx, "passwd", a.Name, option)
	}
}

// setHash passes the hash on standard input, where other users cannot see it.
func setHash(ctx context.Context, name, hash string) error {
	if strings.ContainsAny(name+hash, ":\r\n") {
		return errors.New("a user's name and password hash cannot hold a colon or a line break")
	}
	_, err := run.Cmd{Argv: []string{"chpasswd", "--encrypted"}, Stdin: name + ":" + hash + "\n"}.Finish(ctx)
	return err
}

// readShadow gives an entry without a name if there is none that this process may read.
func readShadow(name string) (shadow, error) {
	text, err := os.ReadFile("/etc/shadow")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return shadow{}, nil
	}
	return findShadow(string(text), name), err
}

func findShadow(text, name string) shadow {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, name+":") {
			continue
		}
		var fields [2 + len(ageing)]string
		copy(fields[:], strings.Split(strings.TrimSpace(line), ":"))
		entry := shadow{name: fields[0], hash: fields[1]}
		for i, digits := range fields[2:] {
			var err error
			if entry.days[i], err = strconv.Atoi(digits); err != nil {
				entry.days[i] = -1
			}
		}
		return entry
	}
	return shadow{}
}

func (s shadow) describe() *value.Dict {
	described := value.DictOf("name", s.name, "passwd", s.hash)
	for i, field := range ageing {
		if described.Set(field.key, s.days[i]); s.name == "" {
			described.Set(field.key, "")
		}
	}
	return described
}
