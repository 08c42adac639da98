// Package node puts together one managed machine: its facts, its files and the
// functions and states that act on it. The minion daemon, salt-call and the
// master's own templates each have one.
package node

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/mod/event"
	"brine/internal/mod/resident"
	"brine/internal/mod/saltutil"
	"brine/internal/render"
	"brine/internal/site"
	"brine/internal/state"
)

// Link is the way to the master.
type Link interface {
	fileserver.Requester
	// Fire puts an event on the master's bus, with the call's job as its cause.
	Fire(ctx context.Context, call fn.Call, tag string, data any) error
}

// Options describe a Node.
type Options struct {
	Config *config.Minion
	Log    *slog.Logger
	// Link is nil on a node without a master.
	Link Link
	// Daemon is how salt-call reaches the running minion. It is nil in a daemon.
	Daemon resident.Daemon
	// Outbox takes what event.send sends. It is nil on a node without a master.
	Outbox event.Outbox
	// Process is the minion daemon, and nil anywhere else.
	Process saltutil.Process
}

// Node is one managed machine. It is safe for concurrent use.
type Node struct {
	Options
	Funcs    *fn.Registry
	States   *state.Registry
	Files    *fileserver.Client
	Renderer *render.Renderer
	Site     *site.Store

	facts
	systemParts
	stateParts
	sensorParts
}

// New wires a node. It reads nothing: Load does.
func New(opts Options) *Node {
	n := &Node{Options: opts, Funcs: new(fn.Registry), States: new(state.Registry)}
	n.opts = opts.Config.Opts
	n.Files = n.fileClient()
	n.Renderer = n.renderer()
	n.Site = n.siteStore()
	n.wireSystem()
	n.wireFiles()
	n.wireGeneral()
	n.wireState()
	n.wireLink()
	n.wireSensors()
	return n
}

// Masterless reports whether files and pillar come from this machine's own roots.
func (n *Node) Masterless() bool { return n.Link == nil || n.Config.FileClient == "local" }

// Module is one of Salt's modules. It may also have a method States() []state.Func.
type Module interface {
	Funcs() []fn.Func
}

// Add registers modules, less what disable_modules and whitelist_modules rule out.
func (n *Node) Add(modules ...Module) {
	for _, module := range modules {
		n.Funcs.Add(slices.DeleteFunc(module.Funcs(), func(f fn.Func) bool { return !n.Allows(f.Name) })...)
		if declares, ok := module.(interface{ States() []state.Func }); ok {
			// In Salt a state needs its module's functions, so disabling those disables it.
			n.States.Add(slices.DeleteFunc(declares.States(), func(f state.Func) bool { return !n.Allows(f.Name) })...)
		}
	}
}

// Allows reports whether disable_modules and whitelist_modules let a function be used.
func (n *Node) Allows(name string) bool {
	module, _, _ := strings.Cut(name, ".")
	covers := func(entry string) bool { return entry == name || entry == module || fileNames[entry] == module }
	if slices.ContainsFunc(n.Config.DisableModules, covers) {
		return false
	}
	return len(n.Config.WhitelistModules) == 0 || slices.ContainsFunc(n.Config.WhitelistModules, covers)
}

// fileNames are the names of Salt's source files where they differ from the module's; both options take either.
var fileNames = map[string]string{
	"cmdmod": "cmd", "aptpkg": "pkg", "yumpkg": "pkg", "systemd_service": "service", "useradd": "user", "groupadd": "group",
	"sysmod": "sys", "logmod": "log", "mod_random": "random", "ini_manage": "ini", "linux_sysctl": "sysctl", "linux_shadow": "shadow",
}
