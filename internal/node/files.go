package node

import (
	"brine/internal/bind"
	"brine/internal/fileserver"
)

func (n *Node) wireFiles() {}

func (n *Node) fileClient() *fileserver.Client {
	opts := fileserver.ClientOptions{CacheDir: n.Config.CacheDir, HashType: n.Config.HashType}
	if !n.Masterless() {
		return fileserver.NewRemote(n.Link, opts)
	}
	var roots fileserver.RootsOptions
	_ = bind.Into(n.Config.Opts.Get("file_roots"), &roots.Envs)
	return fileserver.NewLocal(fileserver.NewRoots(roots), opts)
}
