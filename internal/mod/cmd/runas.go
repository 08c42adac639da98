package cmd

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"brine/internal/host/run"
	"brine/internal/host/user"
)

// loginTimeout bounds a user's profile scripts.
const loginTimeout = 10 * time.Second

// impersonate gives child the user and group that the options name, and returns that user's home.
func (opts options) impersonate(ctx context.Context, child *run.Cmd) (home string, err error) {
	home = user.ExpandHome(ctx, "~")
	if opts.Runas != "" {
		account, err := user.Lookup(ctx, opts.Runas)
		if err != nil {
			return "", fmt.Errorf("User '%s' is not available", opts.Runas)
		}
		if child.As, err = account.Identity(ctx); err != nil {
			return "", err
		}
		home, child.Env = account.Home, append(loginEnvironment(ctx, account, opts.shell()), account.Env()...)
	}
	if opts.Group != "" {
		group, err := user.LookupGroup(ctx, opts.Group)
		if err != nil {
			return "", fmt.Errorf("Group '%s' is not available", opts.Group)
		}
		if child.As == nil {
			child.As = &run.Identity{UID: os.Geteuid()}
		}
		child.As.GID = group.GID
	}
	return home, nil
}

// loginEnvironment is what PAM and the user's profile set at login. Where su
// cannot tell, as for anyone but root, it is empty.
func loginEnvironment(ctx context.Context, account user.User, shell string) []string {
	if os.Geteuid() != 0 {
		return nil
	}
	marker := rand.Text() // a profile may print, before and after
	script := fmt.Sprintf("printf %[1]s; env -0; printf %[1]s", marker)
	result, _ := run.Cmd{
		Argv: []string{"su", "-l", "-s", shell, "-c", script, "--", account.Name},
		Dir:  "/", KeepLocale: true, Timeout: loginTimeout,
	}.Run(ctx)
	parts := strings.Split(result.Stdout, marker)
	if len(parts) != 3 {
		return nil
	}
	return strings.FieldsFunc(parts[1], func(r rune) bool { return r == 0 })
}
