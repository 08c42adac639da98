package node

import (
	"context"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
)

func (n *Node) renderer() *render.Renderer {
	c := n.Config
	return render.New(render.Options{Funcs: n.Funcs, Source: servedTemplates{n.Files}, Log: n.Log, Opts: c.Opts, Settings: render.Settings{
		Pipeline: c.Renderer, Allowed: c.RendererWhitelist, Denied: c.RendererBlacklist,
		AllowUndefined: c.AllowUndefined, MaxSteps: c.RenderMaxSteps,
		GPGKeyDir: c.GPGKeyDir, GPGMayFail: !c.GPGMustSucceed,
	}})
}

// servedTemplates reads imports and includes from the file server.
type servedTemplates struct {
	files *fileserver.Client
}

func (s servedTemplates) ReadTemplate(ctx context.Context, call fn.Call, saltenv, path string) (string, error) {
	return s.files.Read(ctx, call, saltenv, path)
}
