package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/host/run"
	"brine/internal/host/user"
)

// access is who runs git, and with which credentials.
type access struct {
	User      string   `salt:"user,last" doc:"The user to run git as."`
	Identity  []string `salt:"identity" doc:"Paths of SSH private keys on the minion."`
	HTTPSUser string   `salt:"https_user"`
	HTTPSPass string   `salt:"https_pass" doc:"Used for this run only: it is in no command line and no file."`
}

// git runs the program in one directory.
type git struct {
	cmd run.Cmd
}

func (a access) open(ctx context.Context, remote, dir string) (g git, err error) {
	// Without optional locks, looking at a work tree does not rewrite its index.
	g.cmd = run.Cmd{Dir: dir, Env: []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}}
	keys, err := a.keys(ctx)
	if err != nil {
		return g, err
	}
	login, err := a.login(remote)
	if err != nil {
		return g, err
	}
	g.cmd.Env = slices.Concat(g.cmd.Env, keys, login)
	g.cmd, err = user.As(ctx, a.User, g.cmd)
	return g, err
}

// keys is the environment that makes ssh offer the identities.
func (a access) keys(ctx context.Context) ([]string, error) {
	if len(a.Identity) == 0 {
		return nil, nil
	}
	ssh := "ssh -o BatchMode=yes -o IdentitiesOnly=yes"
	for _, path := range a.Identity {
		if fileserver.Scheme(path) != "" {
			return nil, fmt.Errorf("the identity %s must be a path on the minion: put it there with file.managed", fileserver.Redact(path))
		} else if path = user.ExpandHome(ctx, path); !filepath.IsAbs(path) {
			return nil, fmt.Errorf("identity '%s' is not an absolute path", path)
		}
		ssh += " -i " + run.Quote(path)
	}
	return []string{"GIT_SSH_COMMAND=" + ssh}, nil
}

// login is the environment that gives the password to the remote's server alone. A header would follow a redirect to
// another server. The empty helper turns off the user's own, which might save the password.
func (a access) login(remote string) ([]string, error) {
	if a.HTTPSUser+a.HTTPSPass == "" {
		return nil, nil
	}
	address, err := url.Parse(remote)
	if err != nil || address.Scheme != "https" {
		return nil, errors.New("Basic Auth only supported for HTTPS")
	} else if strings.ContainsAny(a.HTTPSUser+a.HTTPSPass, "\r\n") {
		return nil, errors.New("https_user and https_pass cannot hold a line break")
	}
	const helper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$SALT_GIT_USER" "$SALT_GIT_PASS"; }; f`
	key := "credential.https://" + address.Host + ".helper"
	return []string{
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=" + key, "GIT_CONFIG_VALUE_0=", "GIT_CONFIG_KEY_1=" + key, "GIT_CONFIG_VALUE_1=" + helper,
		"SALT_GIT_USER=" + a.HTTPSUser, "SALT_GIT_PASS=" + a.HTTPSPass,
	}, nil
}

func (g git) in(dir string) git {
	g.cmd.Dir = dir
	return g
}

// confined keeps git from taking a repository above its directory for a damaged one in it.
func (g git) confined() git {
	dir, err := filepath.EvalSymlinks(g.cmd.Dir)
	if err != nil {
		dir = filepath.Clean(g.cmd.Dir)
	}
	g.cmd.Env = append(slices.Clone(g.cmd.Env), "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	return g
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	g.cmd.Argv = append([]string{"git"}, args...)
	text, err := g.cmd.Output(ctx)
	if _, failed := errors.AsType[*run.ExitError](err); failed {
		err = errors.New(fileserver.Redact(run.Plain(err).Error()))
	}
	return strings.TrimSuffix(text, "\n"), err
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

// branch avoids --short, which says heads/v1 where there is also a tag v1.
func (g git) branch(ctx context.Context) string {
	return strings.TrimPrefix(g.lookup(ctx, "symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
}

// references runs a command that prints an object and its name on each line.
func (g git) references(ctx context.Context, args ...string) (map[string]string, error) {
	text, err := g.run(ctx, args...)
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) == 2 {
			refs[fields[1]] = fields[0]
		}
	}
	return refs, err
}

func (g git) localRefs(ctx context.Context) (map[string]string, error) {
	return g.references(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
}
