package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/value"
)

func (m *Module) saltFuncs() []fn.Func {
	return []fn.Func{
		fn.Def("salt.cmd", "Call an execution function on the master.", m.cmd),
		fn.Def("salt.execute", "Call an execution function on minions, and return what each gave.", m.execute),
		fn.Def("http.query", "Make an HTTP request from the master. It takes the arguments of the execution function.", m.query),
		fn.Def("survey.hash", "Call a function on minions, and pool those that gave the same result.", m.survey),
	}
}

type cmdArgs struct {
	Fun        string      `salt:"fun,required"`
	Args       []any       `salt:",args"`
	WithPillar bool        `salt:"with_pillar" doc:"Compile the master's own pillar first."`
	Kwargs     *value.Dict `salt:",kwargs"`
}

func (m *Module) cmd(ctx context.Context, call fn.Call, a cmdArgs) (fn.Result, error) {
	result, err := m.Execute(ctx, call, a.WithPillar, a.Fun, a.Args, a.Kwargs)
	if missing, ok := errors.AsType[*fn.NotAvailableError](err); ok {
		return fn.Result{Value: missing.Error(), Retcode: 1}, nil
	}
	return fn.Result{Value: result.Value, Retcode: result.Retcode}, err
}

type executeArgs struct {
	Tgt           any           `salt:"tgt,required"`
	Fun           any           `salt:"fun,required"`
	Arg           any           `salt:"arg"`
	Timeout       time.Duration `salt:"timeout"`
	TgtType       string        `salt:"tgt_type" default:"glob"`
	Ret           string        `salt:"ret"`
	JID           string        `salt:"jid"`
	Kwarg         *value.Dict   `salt:"kwarg"`
	FullReturn    bool          `salt:"full_return"`
	GatherTimeout time.Duration `salt:"gather_job_timeout"`
	Extra         *value.Dict   `salt:",kwargs"`
}

// execute gives False for a silent minion, as Salt does.
func (m *Module) execute(ctx context.Context, call fn.Call, a executeArgs) (*value.Dict, error) {
	list, isList := a.Arg.(*value.List)
	if !isList && a.Arg != nil {
		list = value.ListOf(a.Arg)
	}
	spec := target{a.Tgt, a.TgtType}.job(call, a.Fun, fn.JoinArgs(list.Items(), a.Kwarg))
	spec.Ret, spec.JID, spec.Delimiter = a.Ret, a.JID, a.Extra.Text("delimiter")
	if metadata, ok := a.Extra.Lookup("metadata"); ok {
		spec.Extra = value.DictOf("metadata", metadata)
	}
	returns := value.NewDict(0)
	_, err := m.Jobs.Run(ctx, spec, job.Plan{Timeout: a.Timeout, GatherTimeout: a.GatherTimeout}, job.Observer{Returned: func(ret job.Return) error {
		switch {
		case ret.Silent:
			returns.Set(ret.ID, false)
		case a.FullReturn:
			full := value.DictOf("ret", value.Clone(ret.Value), "retcode", ret.Retcode, "jid", ret.JID)
			if ret.Out != "" {
				full.Set("out", ret.Out)
			}
			returns.Set(ret.ID, full)
		default:
			returns.Set(ret.ID, value.Clone(ret.Value))
		}
		return nil
	}})
	return returns, unlessNobody(err)
}

type queryArgs struct {
	URL    string      `salt:"url,required"`
	Output bool        `salt:"output" default:"True" doc:"Has no effect."`
	Kwargs *value.Dict `salt:",kwargs"`
}

func (m *Module) query(ctx context.Context, call fn.Call, a queryArgs) (fn.Result, error) {
	return m.Execute(ctx, call, false, "http.query", []any{a.URL}, a.Kwargs)
}

type surveyArgs struct {
	Tgt     any         `salt:"tgt,required"`
	Fun     string      `salt:"fun,required"`
	Args    []any       `salt:",args"`
	Sort    string      `salt:"survey_sort" default:"down" doc:"down puts the largest pool first, and up the smallest."`
	TgtType string      `salt:"tgt_type" default:"compound"`
	Kwargs  *value.Dict `salt:",kwargs"`
}

type pool struct {
	Minions []string `salt:"pool"`
	Result  string   `salt:"result"`
}

func (m *Module) survey(ctx context.Context, call fn.Call, a surveyArgs) (pools []pool, err error) {
	returns, err := m.execute(ctx, call, executeArgs{Tgt: a.Tgt, TgtType: a.TgtType, Fun: a.Fun, Arg: value.ListFrom(a.Args), Kwarg: a.Kwargs})
	index := map[string]int{}
	for id, returned := range returns.Sorted().Named() {
		text := value.Str(returned)
		if _, known := index[text]; !known {
			index[text], pools = len(pools), append(pools, pool{Result: text})
		}
		pools[index[text]].Minions = append(pools[index[text]].Minions, id)
	}
	slices.SortStableFunc(pools, func(x, y pool) int {
		if a.Sort == "up" {
			x, y = y, x
		}
		return cmp.Compare(len(y.Minions), len(x.Minions))
	})
	return pools, err
}
