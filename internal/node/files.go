package node

import (
	"brine/internal/fileserver"
	"brine/internal/mod/archive"
	"brine/internal/mod/cp"
	"brine/internal/mod/file"
	"brine/internal/mod/http"
	"brine/internal/mod/ini"
)

func (n *Node) wireFiles() {
	cfg := n.Config
	files := file.New(n.Files, n.Renderer, n.Log, file.Options{BackupMode: cfg.BackupMode, ObfuscateTemplates: cfg.ObfuscateTemplates})
	n.Add(files, cp.New(n.Files, files), archive.New(n.Files, files), ini.Module{}, http.New(n.Files.Options().HTTP))
}

func (n *Node) fileClient() *fileserver.Client {
	opts := fileserver.ClientOptionsOf(&n.Config.Common)
	if n.Masterless() {
		return fileserver.NewLocal(fileserver.FileRoots(&n.Config.Common), opts)
	}
	return fileserver.NewRemote(n.Link, opts)
}
