// Package render turns SLS files and templates into data and text: Salt's
// renderer pipeline, and what Salt adds to Jinja.
package render

import (
	"context"
	"log/slog"

	"brine/internal/fn"
	"brine/internal/value"
)

// Source reads the templates that a template imports or includes.
type Source interface {
	// ReadTemplate returns the file at path below the environment's roots. The
	// error for a missing file matches fs.ErrNotExist.
	ReadTemplate(ctx context.Context, call fn.Call, saltenv, path string) (string, error)
}

// Options configure a Renderer. All may be left empty.
type Options struct {
	// Funcs is what templates reach through salt[...].
	Funcs  *fn.Registry
	Source Source
	Log    *slog.Logger
	// Opts is the configuration, for Check, which has no call to take it from.
	Opts *value.Dict
	Settings
}

// Settings are the options that users set in the configuration. Jinja's
// own come from each call's Opts, where a state run puts the master's.
type Settings struct {
	// Pipeline renders a file without a shebang line; empty means "jinja|yaml".
	Pipeline string
	// Allowed, unless empty, and Denied say which renderers may run.
	Allowed, Denied []string
	AllowUndefined  bool
	// MaxSteps bounds the work of one render; zero means the engine's default.
	MaxSteps  int64
	GPGKeyDir string
	// GPGMayFail keeps a message that cannot be decrypted, instead of failing.
	GPGMayFail bool
}

// Request is one file or string to render.
type Request struct {
	Text string
	// Path is the file on disk, which templates see as tplpath.
	Path string
	// Name is what errors call the file; empty means Path.
	Name    string
	SLS     string
	Saltenv string
	// Pipeline replaces the configured one for a file without a shebang line.
	Pipeline string
	// Context holds further variables. They win over the standard ones.
	Context *value.Dict
	// Source replaces the Renderer's, as pillar's roots do.
	Source Source
	// Untrusted names the variables of Context whose text must stay data.
	Untrusted []string
}

func (req *Request) name() string {
	switch {
	case req.Name != "":
		return req.Name
	case req.Path != "":
		return req.Path
	}
	return "<template>"
}

// Renderer renders requests. It is safe for concurrent use.
type Renderer struct {
	opts  Options
	cache templateCache
}

// New returns a Renderer.
func New(opts Options) *Renderer {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.Funcs == nil {
		opts.Funcs = &fn.Registry{}
	}
	return &Renderer{opts: opts, cache: newTemplateCache()}
}
