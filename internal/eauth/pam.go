package eauth

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/auth"
	"brine/internal/config"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/value"
)

// pamRefused is salt-pam's exit status when PAM says no.
const pamRefused = 1

// pam asks salt-pam, which lies beside this program. That keeps the master static, and PAM's modules out of it.
func pam(cfg *config.Master, _ *value.Dict) (auth.Method, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	helper := filepath.Join(filepath.Dir(self), "salt-pam")
	return func(ctx context.Context, username, password string) (profile auth.Profile, err error) {
		result, err := run.Cmd{Argv: []string{helper, cfg.PAMService}, Stdin: username + "\x00" + password}.Run(ctx)
		switch {
		case err != nil:
			return profile, err
		case result.Code == pamRefused:
			return profile, fmt.Errorf("%w: %s", auth.ErrWrong, strings.TrimSpace(result.Stderr))
		case result.Code != 0:
			return profile, fmt.Errorf("%s: status %d: %s", helper, result.Code, strings.TrimSpace(result.Stderr))
		}
		account, err := user.Lookup(ctx, username)
		if errors.Is(err, user.ErrNotFound) { // PAM can know users that NSS does not
			return profile, nil
		}
		if err == nil {
			profile.Groups, err = account.GroupNames(ctx)
		}
		return profile, err
	}, nil
}
