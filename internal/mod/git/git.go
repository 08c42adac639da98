// Package git keeps clones of Git repositories up to date.
package git

import (
	"context"
	"path/filepath"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/state"
)

// Module is the git execution and state module.
type Module struct{}

// New returns the module.
func New() *Module { return &Module{} }

// Funcs lists the execution functions.
func (*Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("git.revision", "Return the commit that a revision names.", revision),
		fn.Def("git.current_branch", "Return the branch that is checked out.", currentBranch),
		fn.Def("git.remote_refs", "Return a remote repository's references.", listRemote),
	}
}

// States lists the state functions.
func (*Module) States() []state.Func {
	return []state.Func{
		state.Def("git.latest", "Keep a clone at a remote branch, tag or commit.", latest).Strict(),
		state.Def("git.config_set", "Keep a configuration key set.", configSet).Strict(),
	}
}

// lacking holds the arguments that all of Salt's git functions take and Brine's do not.
type lacking struct {
	Password       bind.Unsupported `salt:"password"`
	OutputEncoding bind.Unsupported `salt:"output_encoding"`
}

type quiet struct {
	IgnoreRetcode bool `salt:"ignore_retcode" default:"False" doc:"Has no effect: a failure is never logged."`
}

// ask runs git in dir, which if relative starts at the user's home.
func ask(ctx context.Context, name, dir string, args ...string) (string, error) {
	g, err := access{User: name}.open(ctx, "", fromHome(ctx, name, dir))
	if err != nil {
		return "", err
	}
	return g.run(ctx, args...)
}

func fromHome(ctx context.Context, name, dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(user.ExpandHome(ctx, "~"+name), dir)
}

type revisionArgs struct {
	Cwd   string `salt:"cwd,required"`
	Rev   string `salt:"rev" default:"HEAD"`
	Short bool   `salt:"short" default:"False"`
	User  string `salt:"user,last"`
	quiet
	lacking
}

func revision(ctx context.Context, _ fn.Call, a revisionArgs) (string, error) {
	if a.Short {
		return ask(ctx, a.User, a.Cwd, "rev-parse", "--short", "--verify", "--end-of-options", a.Rev)
	}
	return ask(ctx, a.User, a.Cwd, "rev-parse", "--verify", "--end-of-options", a.Rev)
}

type branchArgs struct {
	Cwd  string `salt:"cwd,required"`
	User string `salt:"user,last"`
	quiet
	lacking
}

func currentBranch(ctx context.Context, _ fn.Call, a branchArgs) (string, error) {
	return ask(ctx, a.User, a.Cwd, "rev-parse", "--abbrev-ref", "HEAD")
}

type remoteArgs struct {
	URL   string `salt:"url,required"`
	Heads bool   `salt:"heads" default:"False" doc:"List branches only."`
	Tags  bool   `salt:"tags" default:"False" doc:"List tags only."`
	access
	Filter string `salt:"filter" doc:"A pattern that the references must end in."`
	quiet
	lacking
}

func listRemote(ctx context.Context, _ fn.Call, a remoteArgs) (map[string]string, error) {
	g, err := a.open(ctx, a.URL, "/")
	if err != nil {
		return nil, err
	}
	args := []string{"ls-remote"}
	if a.Heads {
		args = append(args, "--heads")
	}
	if a.Tags {
		args = append(args, "--tags")
	}
	if args = append(args, "--", a.URL); a.Filter != "" {
		if err := run.Operands("filter", a.Filter); err != nil {
			return nil, err
		}
		args = append(args, a.Filter)
	}
	return g.references(ctx, args...)
}
