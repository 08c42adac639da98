package bind

import (
	"strings"
	"testing"
	"time"

	"brine/internal/value"
)

type signature struct {
	Name  string        `salt:"name,required"`
	Wait  bool          `salt:"wait,alias=block" default:"True"`
	Pause time.Duration `salt:"pause" default:"2"`
	Roots []string      `salt:"roots" default:"[a, b]"`
	Lacks Unsupported   `salt:"lacks"`
}

func TestArgsFollowPythonsRules(t *testing.T) {
	for _, c := range []struct {
		args   []any
		kwargs *value.Dict
		want   string
	}{
		{[]any{"x"}, nil, "{'name': 'x', 'wait': True, 'pause': 2, 'roots': ['a', 'b']"},
		{[]any{int64(5), "False"}, value.DictOf("pause", "1m", "roots", "c"), "{'name': '5', 'wait': False, 'pause': 60, 'roots': ['c']"},
		{nil, value.DictOf("name", "x", "block", nil, "lacks", false), "'wait': False"},
		{nil, nil, "name"},
		{[]any{"x"}, value.DictOf("name", "y"), "multiple values"},
		{[]any{"x"}, value.DictOf("other", 1), "other"},
		{[]any{"x"}, value.DictOf("pause", "soon"), "pause"},
		{[]any{"x"}, value.DictOf("lacks", true), "does not support"},
	} {
		var bound signature
		err := Args(&bound, c.args, c.kwargs)
		got := Dict(bound).String()
		if isResult := strings.Contains(c.want, "'"); (err == nil) != isResult {
			t.Errorf("%v %v: %s, %v", c.args, c.kwargs, got, err)
		} else if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v %v: %s, want %s", c.args, c.kwargs, got, c.want)
		}
	}
}

func TestMoment(t *testing.T) {
	var m Moment
	if err := Into("2026-03-01T12:00:00+02:00", &m); err != nil || m.Unix() != 1772359200 {
		t.Errorf("%v, %v", m, err)
	}
	if err := Into("2d", &m); err != nil || time.Since(m.Time).Round(time.Hour) != 48*time.Hour {
		t.Errorf("%v, %v", m, err)
	}
	if err := Into("yesterday", &m); err == nil {
		t.Error("yesterday was taken")
	}
}
