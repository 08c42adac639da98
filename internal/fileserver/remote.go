package fileserver

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"sync/atomic"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// Requester sends a command to the master and returns its answer. It adds
// "cmd" and the minion's identity to load, which it may change.
type Requester interface {
	Request(ctx context.Context, cmd string, load *value.Dict) (any, error)
}

// remote is a master's file server. What it says of a file holds for the rest of the job.
type remote struct {
	master Requester
}

type (
	envsKey struct{}
	infoKey Ref
	// askedKey counts a job's questions about the files of one directory.
	askedKey Ref
)

// siblingsAfter is the question at which the master is asked about the whole directory.
const siblingsAfter = 4

func (r remote) ask(ctx context.Context, cmd string, req request, answer any) error {
	if strings.Contains(req.Path, "?") {
		req.Path = "|" + req.Path
	}
	reply, err := r.master.Request(ctx, cmd, bind.Dict(req))
	if err == nil {
		err = bind.Into(reply, answer)
	}
	if err != nil {
		return fmt.Errorf("ask the master for %s: %w", cmd, err)
	}
	return nil
}

func (r remote) envs(ctx context.Context, call fn.Call) ([]string, error) {
	return fn.Remember(call.Memo, envsKey{}, func() ([]string, error) {
		var names *value.List
		err := r.ask(ctx, cmdEnvs, request{}, &names)
		return names.Strings(), err
	})
}

func (r remote) list(ctx context.Context, call fn.Call, req listRequest) ([]string, error) {
	return fn.Remember(call.Memo, req, func() ([]string, error) {
		var answer any
		if err := r.ask(ctx, req.cmd, request{Saltenv: req.saltenv, Prefix: req.prefix, Tree: req.tree}, &answer); err != nil {
			return nil, err
		}
		if described, ok := answer.(*value.Dict); ok {
			learn(call, req.saltenv, described)
			answer = described.Keys()
		}
		paths, ok := answer.(*value.List)
		if !ok {
			return nil, fmt.Errorf("the master could not answer %s", req.cmd)
		}
		return paths.Strings(), nil
	})
}

func (r remote) links(ctx context.Context, saltenv, prefix string) (map[string]string, error) {
	var answer any
	if err := r.ask(ctx, cmdLinks, request{Saltenv: saltenv, Prefix: prefix}, &answer); err != nil || !value.Truth(answer) {
		return nil, err
	}
	var links map[string]string
	err := bind.Into(answer, &links)
	return links, err
}

func (r remote) stat(ctx context.Context, call fn.Call, ref Ref) (Info, error) {
	return fn.Remember(call.Memo, infoKey(ref), func() (info Info, err error) {
		asked, _ := fn.Remember(call.Memo, askedKey{ref.Saltenv, path.Dir(ref.Path)}, func() (*atomic.Int32, error) {
			return new(atomic.Int32), nil
		})
		var answer *value.List
		req := request{Saltenv: ref.Saltenv, Path: ref.Path, Siblings: asked.Load() == siblingsAfter-1}
		if err := r.ask(ctx, cmdHashAndStat, req, &answer); err != nil {
			return info, err
		}
		if answer.Len() < 2 || !value.Truth(answer.At(0)) {
			return info, &NotFoundError{Ref: ref}
		}
		asked.Add(1)
		var stat []int64
		if bind.Into(answer.At(1), &stat) != nil || copy(info.Stat[:], stat) < len(info.Stat) {
			info.Stat[6] = unknownSize // not every back end of a Python master has a stat
		}
		if described, ok := answer.At(answer.Len() - 1).(*value.Dict); ok {
			learn(call, ref.Saltenv, described)
		}
		err = bind.Into(answer.At(0), &info.Sum)
		return info, err
	})
}

// learn keeps for the job what Roots.describe sent.
func learn(call fn.Call, saltenv string, described *value.Dict) {
	for name := range described.Named() {
		entry := described.List(name)
		if entry.Len() < 4 {
			continue
		}
		info := Info{Sum: Sum{Type: value.Str(entry.At(0)), Hex: value.Str(entry.At(1))}}
		info.Stat[0], _ = entry.At(2).(int64)
		info.Stat[6], _ = entry.At(3).(int64)
		_, _ = fn.Remember(call.Memo, infoKey{saltenv, name}, func() (Info, error) { return info, nil })
	}
}

func (remote) forget(call fn.Call, ref Ref) { fn.Forget(call.Memo, infoKey(ref)) }

const unknownSize = -1

// readAhead is how many parts of a file are on their way at once.
const readAhead = 4

type part struct {
	Data string `salt:"data"`
	Dest string `salt:"dest"`
	err  error
}

func (r remote) askPart(ctx context.Context, ref Ref, offset int64) <-chan part {
	answer := make(chan part, 1)
	go func() {
		var p part
		if p.err = r.ask(ctx, cmdServe, request{Saltenv: ref.Saltenv, Path: ref.Path, Loc: &offset}, &p); p.err == nil && p.Dest == "" {
			p.err = &NotFoundError{Ref: ref}
		}
		answer <- p
	}()
	return answer
}

// send stops at size, which saves the request that would only find the end.
// It expects each part to be as long as the last, and asks again when one is not.
func (r remote) send(ctx context.Context, w io.Writer, ref Ref, size int64) error {
	asked := map[int64]<-chan part{}
	defer func() {
		for _, answer := range asked {
			<-answer
		}
	}()
	for offset := int64(0); size == unknownSize || offset < size; {
		if asked[offset] == nil {
			asked[offset] = r.askPart(ctx, ref, offset)
		}
		p := <-asked[offset]
		if delete(asked, offset); p.err != nil || p.Data == "" {
			return p.err
		}
		step := int64(len(p.Data))
		offset += step
		for next := offset; next < size && len(asked) < readAhead; next += step {
			if asked[next] == nil {
				asked[next] = r.askPart(ctx, ref, next)
			}
		}
		if _, err := io.WriteString(w, p.Data); err != nil {
			return err
		}
	}
	return nil
}
