// Package git keeps clones of Git repositories up to date.
package git

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/state"
	"brine/internal/value"
)

// Module is the git execution and state module.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("git.revision", "Return the commit that a revision names.", func(ctx context.Context, _ fn.Call, a revisionArgs) (string, error) {
			if a.Short {
				return a.ask(ctx, "rev-parse", "--short", "--verify", "--end-of-options", a.Rev)
			}
			return a.ask(ctx, "rev-parse", "--verify", "--end-of-options", a.Rev)
		}),
		fn.Def("git.current_branch", "Return the branch that is checked out.", func(ctx context.Context, _ fn.Call, a revisionArgs) (string, error) {
			return a.ask(ctx, "rev-parse", "--abbrev-ref", "HEAD")
		}),
		fn.Def("git.remote_refs", "Return a remote repository's references.", func(ctx context.Context, _ fn.Call, a remoteArgs) (map[string]string, error) {
			g, err := a.open(ctx, a.URL, "/")
			if err != nil {
				return nil, err
			}
			return g.remoteRefs(ctx, a.URL)
		}),
	}
}

// States lists the state functions.
func (*Module) States() []state.Func {
	return []state.Func{
		state.Def("git.latest", "Keep a clone at a remote branch, tag or commit.", latest),
		state.Def("git.config_set", "Keep a configuration key set.", configSet),
	}
}

type revisionArgs struct {
	Cwd   string `salt:"cwd,required"`
	Rev   string `salt:"rev" default:"HEAD"`
	Short bool   `salt:"short" default:"False"`
	User  string `salt:"user"`
}

func (a revisionArgs) ask(ctx context.Context, args ...string) (string, error) {
	g, err := access{User: a.User}.open(ctx, "", a.Cwd)
	if err != nil {
		return "", err
	}
	return g.run(ctx, args...)
}

type remoteArgs struct {
	URL string `salt:"url,required"`
	access
}

// access is who runs git, and with which credentials.
type access struct {
	User      string   `salt:"user" doc:"The user to run git as."`
	Identity  []string `salt:"identity" doc:"Paths of SSH private keys on the minion."`
	HTTPSUser string   `salt:"https_user"`
	HTTPSPass string   `salt:"https_pass" doc:"Used for this run only: it is in no command line and no file."`
}

// git runs the program in one directory.
type git struct {
	cmd run.Cmd
}

func (a access) open(ctx context.Context, url, dir string) (g git, err error) {
	ssh := "ssh -o BatchMode=yes -o IdentitiesOnly=yes"
	for _, path := range a.Identity {
		if fileserver.Scheme(path) != "" {
			return g, fmt.Errorf("the identity %s must be a path on the minion: put it there with file.managed", fileserver.Redact(path))
		}
		ssh += " -i " + run.Quote(path)
	}
	if g.cmd = (run.Cmd{Dir: dir, Env: []string{"GIT_TERMINAL_PROMPT=0"}}); len(a.Identity) > 0 {
		g.cmd.Env = append(g.cmd.Env, "GIT_SSH_COMMAND="+ssh)
	}
	if a.HTTPSUser != "" {
		if fileserver.Scheme(url) != "https" {
			return g, errors.New("Basic Auth only supported for HTTPS")
		}
		secret := base64.StdEncoding.EncodeToString([]byte(a.HTTPSUser + ":" + a.HTTPSPass))
		g.cmd.Env = append(g.cmd.Env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+url+".extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+secret)
	}
	g.cmd, err = user.As(ctx, a.User, g.cmd)
	return g, err
}

func (g git) in(dir string) git {
	g.cmd.Dir = dir
	return g
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	g.cmd.Argv = append([]string{"git"}, args...)
	text, err := g.cmd.Output(ctx)
	return strings.TrimSpace(text), run.Plain(err)
}

// lookup is run for a question whose failure means "none".
func (g git) lookup(ctx context.Context, args ...string) string {
	if text, err := g.run(ctx, args...); err == nil {
		return text
	}
	return ""
}

func (g git) commit(ctx context.Context, rev string) string {
	return g.lookup(ctx, "rev-parse", "--quiet", "--verify", rev+"^{commit}")
}

func (g git) branch(ctx context.Context) string {
	return g.lookup(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
}

func (g git) remoteRefs(ctx context.Context, url string) (map[string]string, error) {
	text, err := g.in("/").run(ctx, "ls-remote", "--", url)
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 2 {
			refs[fields[1]] = fields[0]
		}
	}
	return refs, err
}

type configArgs struct {
	Name   string `salt:"name,required"`
	Value  string `salt:"value,required"`
	Repo   string `salt:"repo"`
	User   string `salt:"user"`
	Global bool   `salt:"global" default:"False"`
}

func configSet(ctx context.Context, _ fn.Call, a configArgs) (state.Plan, error) {
	scope, dir, kind := "--local", a.Repo, "Key"
	if a.Global {
		scope, dir, kind = "--global", "/", "Global key"
	} else if a.Repo == "" {
		return state.Plan{}, errors.New("Non-global config options require the 'repo' argument to be set")
	}
	g, err := access{User: a.User}.open(ctx, "", dir)
	var before any
	if text, unset := g.run(ctx, "config", scope, "--get-all", "--", a.Name); err != nil || unset == nil && text == a.Value {
		return state.Unchanged("%s '%s' is already set to %s", kind, a.Name, a.Value), err
	} else if unset == nil {
		before = value.ListFrom(strings.Split(text, "\n"))
	}
	changes, verb := value.DictOf("old", before, "new", value.ListOf(a.Value)), "set to"
	if before == nil {
		verb = "added as"
	}
	return state.Plan{Comment: fmt.Sprintf("%s '%s' would be %s '%s'", kind, a.Name, verb, a.Value), Changes: changes, Apply: func(ctx context.Context) (state.Done, error) {
		if _, err := g.run(ctx, "config", scope, "--replace-all", "--", a.Name, a.Value); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: fmt.Sprintf("%s '%s' was %s '%s'", kind, a.Name, verb, a.Value), Changes: value.DictOf(a.Name, changes)}, nil
	}}, nil
}
