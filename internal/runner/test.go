package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/host/clock"
	"brine/internal/journal"
	"brine/internal/proto"
	"brine/internal/value"
)

func (m *Module) testFuncs() []fn.Func {
	arg := fn.Def("test.arg", "Return the arguments.", echoArgs)
	return []fn.Func{
		arg, arg.Alias("test.raw_arg"),
		fn.Def("test.sleep", "Wait, then return True.", sleep),
		fn.Def("test.stream", "Fire a progress event every tenth of a second, 99 times.", m.stream),
		fn.Def("test.metasyntactic", "List the placeholder names of a locality: us or uk.", metasyntactic),
		fn.Def("test.get_opts", "Return the master's options. Secrets are masked.", func(_ context.Context, call fn.Call, _ fn.None) (*value.Dict, error) {
			return PublicOptions(call.Opts), nil
		}),
	}
}

type anyArgs struct {
	Args   []any       `salt:",args"`
	Kwargs *value.Dict `salt:",kwargs"`
}

func echoArgs(_ context.Context, _ fn.Call, a anyArgs) (*value.Dict, error) {
	return value.DictOf("args", value.ListFrom(a.Args), "kwargs", a.Kwargs.Copy()), nil
}

type sleepArgs struct {
	Time time.Duration `salt:"s_time" default:"10"`
}

func sleep(ctx context.Context, _ fn.Call, a sleepArgs) (bool, error) {
	return true, clock.Sleep(ctx, a.Time)
}

func (m *Module) stream(ctx context.Context, call fn.Call, _ fn.None) (bool, error) {
	for percent := 1; percent < 100; percent++ {
		m.Bus.Post(proto.RunTag(call.JID, "progress"), value.DictOf("message", fmt.Sprintf("Runner is %d%% done", percent)), journal.Cause{JID: call.JID})
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return false, err
		}
	}
	return true, nil
}

type localityArgs struct {
	Locality string `salt:"locality" default:"us"`
}

func metasyntactic(_ context.Context, _ fn.Call, a localityArgs) (any, error) {
	names, known := map[string]string{
		"us": "foo bar baz qux quux quuz corge grault garply waldo fred plugh xyzzy thud",
		"uk": "wibble wobble wubble flob",
	}[a.Locality]
	if !known {
		return nil, nil
	}
	return value.ListFrom(strings.Fields(names)), nil
}
