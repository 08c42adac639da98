package node

import (
	"context"
	"errors"

	"brine/internal/host/initsys"
	"brine/internal/host/pkgmgr"
	"brine/internal/mod/alternatives"
	"brine/internal/mod/cmd"
	"brine/internal/mod/cron"
	"brine/internal/mod/git"
	"brine/internal/mod/group"
	"brine/internal/mod/hosts"
	"brine/internal/mod/mount"
	"brine/internal/mod/pip"
	"brine/internal/mod/pkg"
	"brine/internal/mod/service"
	"brine/internal/mod/ssh"
	"brine/internal/mod/sysctl"
	"brine/internal/mod/system"
	"brine/internal/mod/timezone"
	"brine/internal/mod/user"
	"brine/internal/value"
)

type systemParts struct {
	// Services is the init system, which the service beacon shares.
	Services initsys.Manager
	// Packages is nil on a machine without apt or dnf.
	Packages pkgmgr.Manager
}

func (n *Node) wireSystem() {
	var err error
	if n.Services, err = initsys.Open(n.Config.Providers["service"]); err != nil {
		n.Log.Warn("using this machine's own init system", "err", err)
		n.Services, _ = initsys.Open("") // the default always exists
	}
	if n.Packages, err = pkgmgr.Open(n.Config.Providers["pkg"]); err == nil {
		n.Add(pkg.New(n.Packages, n.Files))
	} else if !errors.Is(err, pkgmgr.ErrNone) {
		n.Log.Warn("the pkg module is not available", "err", err)
	}
	policy := cmd.Policy{Allowed: n.Config.CmdAllow, Denied: n.Config.CmdDeny, AlwaysShell: !n.Config.CmdSafe}
	n.Add(
		cmd.New(n.Files, n.Renderer, policy), service.New(n.Services, n.restartUnit), user.New(), group.New(), cron.New(),
		ssh.New(n.Files), hosts.New(n.Config.HostsFile), sysctl.New(), timezone.New(), alternatives.New(), system.New(),
		mount.New(), git.New(), pip.New(n.Files),
	)
}

func (n *Node) restartUnit(ctx context.Context) error {
	_, err := n.Funcs.Call(ctx, n.NewCall("", ""), "minion.restart", nil, value.DictOf("systemd", true))
	return err
}
