package acl

import (
	"testing"

	"brine/internal/codec"
	"brine/internal/value"
)

const rules = `
web.*:
  - test.ping
  - '('
  - db*:
    - grains.*
    - cmd.run: {args: ['uptime$'], kwargs: {cwd: '/tmp$'}}
    - file.read: {args: broken}
'.*': not a list
`

func TestPermits(t *testing.T) {
	loaded, err := codec.LoadYAML(rules)
	if err != nil {
		t.Fatal(err)
	}
	inTmp := value.DictOf("cwd", "/tmp")
	for _, c := range []struct {
		who          string
		call         Call
		covered, may bool
	}{
		{"web1", Call{Fun: "test.ping"}, false, true},
		{"db1", Call{Fun: "test.ping"}, true, false},
		{"myweb", Call{Fun: "test.ping"}, true, false},
		{"web1", Call{Fun: "grains.items"}, true, true},
		{"web1", Call{Fun: "grains.items"}, false, false},
		{"web1", Call{"cmd.run", []any{"uptime"}, inTmp}, true, true},
		{"web1", Call{"cmd.run", []any{"uptime; id"}, inTmp}, true, false},
		{"web1", Call{"cmd.run", []any{"uptime"}, nil}, true, false},
		{"web1", Call{"cmd.run", nil, inTmp}, true, false},
		{"web1", Call{"file.read", []any{"broken"}, nil}, true, false},
	} {
		if got := For(loaded.(*value.Dict), c.who).Permits(c.call, func(string) bool { return c.covered }); got != c.may {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func FuzzPermits(f *testing.F) {
	f.Add(rules, "cmd.run")
	f.Fuzz(func(t *testing.T, text, fun string) {
		loaded, _ := codec.LoadYAML(text)
		dict, _ := loaded.(*value.Dict)
		list, call := For(dict, "web1"), Call{Fun: fun, Args: []any{"x"}}
		if list.Permits(call, nil) && !list.Permits(call, func(string) bool { return true }) {
			t.Error("covering more targets permitted less")
		}
	})
}
