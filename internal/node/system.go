package node

import (
	"brine/internal/host/initsys"
	"brine/internal/mod/cmd"
	"brine/internal/mod/service"
)

type systemParts struct {
	// Services is the init system, which the service beacon shares.
	Services initsys.Manager
}

func (n *Node) wireSystem() {
	var err error
	if n.Services, err = initsys.Open(n.Config.Providers["service"]); err != nil {
		n.Log.Warn("using this machine's own init system", "err", err)
		n.Services, _ = initsys.Open("") // the default always exists
	}
	policy := cmd.Policy{Allowed: n.Config.CmdAllow, Denied: n.Config.CmdDeny, AlwaysShell: !n.Config.CmdSafe}
	n.Add(cmd.New(n.Files, n.Renderer, policy), service.New(n.Services))
}
