package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// accumulators hold the text that file.accumulated has gathered during one run, by file.
type accumulators struct {
	mu     sync.Mutex
	byFile map[string][]*accumulator
}

type accumulator struct {
	name   string
	chunks *value.List
	// users are the states that the accumulator was declared for.
	users []string
}

type accumulatorsKey struct{}

func accumulatorsOf(call fn.Call) *accumulators {
	all, _ := fn.Remember(call.Memo, accumulatorsKey{}, func() (*accumulators, error) {
		return &accumulators{byFile: map[string][]*accumulator{}}, nil
	})
	return all
}

// forFile maps each accumulator of a file to its chunks, or is nil.
func (all *accumulators) forFile(path string) (gathered *value.Dict) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, acc := range all.byFile[path] {
		if gathered == nil {
			gathered = value.NewDict(1)
		}
		gathered.Set(acc.name, acc.chunks.Copy())
	}
	return gathered
}

// forState returns the chunks declared for one state, or else all of the file's.
func (all *accumulators) forState(path, id string) []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	var own, every []string
	for _, acc := range all.byFile[path] {
		if every = append(every, acc.chunks.Strings()...); slices.Contains(acc.users, id) {
			own = append(own, acc.chunks.Strings()...)
		}
	}
	if own == nil {
		return every
	}
	return own
}

type accumulatedArgs struct {
	Name      string `salt:"name,required" doc:"The accumulator's name."`
	Filename  string `salt:"filename,required" doc:"The file that it is for."`
	Text      []any  `salt:"text,required" doc:"The text, or texts, to add."`
	RequireIn []any  `salt:"require_in"`
	WatchIn   []any  `salt:"watch_in"`
	ID        string `salt:"__id__"`
	SLS       string `salt:"__sls__"`
}

func accumulated(_ context.Context, call fn.Call, a accumulatedArgs) (plan state.Plan, _ error) {
	if a.Text == nil {
		return plan, errors.New("No text supplied for accumulator")
	}
	users := fileRequisites(slices.Concat(a.RequireIn, a.WatchIn))
	if len(users) == 0 {
		return plan, fmt.Errorf("Orphaned accumulator %s in %s:%s", a.Name, a.SLS, a.ID)
	}
	all := accumulatorsOf(call)
	all.mu.Lock()
	defer all.mu.Unlock()
	at := slices.IndexFunc(all.byFile[a.Filename], func(acc *accumulator) bool { return acc.name == a.Name })
	if at < 0 {
		at = len(all.byFile[a.Filename])
		all.byFile[a.Filename] = append(all.byFile[a.Filename], &accumulator{name: a.Name, chunks: value.NewList(1)})
	}
	acc := all.byFile[a.Filename][at]
	acc.users = append(acc.users, users...)
	for _, chunk := range a.Text {
		if !acc.chunks.Contains(chunk) {
			acc.chunks.Append(chunk)
			plan.Comment = fmt.Sprintf("Accumulator %s for file %s was charged by text", a.Name, a.Filename)
		}
	}
	return plan, nil
}

// fileRequisites returns the IDs and names by which requisites can refer to file states.
func fileRequisites(requisites []any) (names []string) {
	for _, requisite := range requisites {
		switch r := requisite.(type) {
		case string:
			names = append(names, r)
		case *value.Dict:
			for kind, name := range r.Named() {
				if module, _, _ := strings.Cut(kind, "."); module == "file" || module == "id" {
					names = append(names, value.Str(name))
				}
			}
		}
	}
	return names
}
