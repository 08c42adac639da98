package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/value"
)

// Source holds the arguments that say where a file comes from and how it is checked.
type Source struct {
	From       any    `salt:"source" doc:"A salt://, http(s):// or local file, or a list of which the first that exists is used."`
	Hash       string `salt:"source_hash" doc:"The source's hash, as hex or type=hex, or the address of a file of hashes."`
	HashName   string `salt:"source_hash_name" doc:"The name to look for in a file of hashes."`
	SkipVerify bool   `salt:"skip_verify" doc:"Accept a download without a hash."`
	VerifySSL  bool   `salt:"verify_ssl" default:"True" doc:"Check the server's certificate."`
	UseETag    bool   `salt:"use_etag" doc:"Download again only when the server's ETag has changed."`
}

// URL is the address of a source that Pick returned.
func (s Source) URL() string { return value.Str(s.From) }

func (s Source) fetchOptions(call fn.Call) fileserver.FetchOptions {
	return fileserver.FetchOptions{Saltenv: saltenv(call), SkipVerify: !s.VerifySSL, UseETag: s.UseETag}
}

func saltenv(call fn.Call) string { return cmp.Or(call.Saltenv, "base") }

func isDownload(url string) bool {
	scheme := fileserver.Scheme(url)
	return scheme != "" && scheme != "salt" && scheme != "file"
}

var errNoSource = errors.New("none of the specified sources were found")

// Pick narrows a list of sources, each an address or {address: hash}, to the first that exists.
func (m *Module) Pick(ctx context.Context, call fn.Call, s Source) (Source, error) {
	list, ok := s.From.(*value.List)
	if !ok {
		return s, nil
	}
	for _, item := range list.Items() {
		picked := s
		picked.From = item
		if pair, ok := item.(*value.Dict); ok && pair.Len() == 1 {
			picked.From = pair.Keys().At(0)
			if hash := pair.Get(picked.From); value.Truth(hash) {
				picked.Hash = value.Str(hash)
			}
		}
		if found, err := m.sourceExists(ctx, call, picked); found || err != nil {
			return picked, err
		}
	}
	return s, errNoSource
}

// sourceExists fails when the master cannot be asked, so that a fallback is never installed by mistake.
func (m *Module) sourceExists(ctx context.Context, call fn.Call, s Source) (bool, error) {
	if ref, ok := fileserver.ParseURL(s.URL(), call.Saltenv); ok {
		if _, err := m.files.Peek(ctx, call, ref); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
		return false, nil
	}
	if path, ok := fileserver.LocalPath(s.URL()); ok {
		return strings.HasPrefix(path, "/") && Exists(path), nil
	}
	return m.files.Reachable(ctx, s.URL(), s.fetchOptions(call)), nil
}

// mismatchError is a source whose content is not what source_hash says.
type mismatchError struct {
	name       string
	want, have fileserver.Sum
}

func (e *mismatchError) Error() string {
	return fmt.Sprintf("Specified %s checksum for %s (%s) does not match actual checksum (%s)", e.want.Type, e.name, e.want.Hex, e.have.Hex)
}

// open returns a picked source's content, fetched and checked only when it is first read, and its mode.
func (m *Module) open(ctx context.Context, call fn.Call, name string, s Source) (*content, Mode, error) {
	url := s.URL()
	if ref, ok := fileserver.ParseURL(url, call.Saltenv); ok {
		return m.openServed(ctx, call, ref, url)
	}
	var mode Mode
	if path, ok := fileserver.LocalPath(url); ok {
		st, err := stat(path, true)
		if err != nil || !Exists(path) {
			return nil, mode, fmt.Errorf("Local file source %s does not exist", path)
		}
		mode = modeOf(st.Mode)
	} else if s.Hash == "" && !s.SkipVerify && !s.UseETag {
		return nil, mode, fmt.Errorf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify to True", fileserver.Redact(url))
	}
	c := &content{}
	if s.Hash != "" && !s.SkipVerify {
		var err error
		if c.sum, err = m.SourceSum(ctx, call, name, s); err != nil {
			return nil, mode, fmt.Errorf("Unable to manage file: %w", err)
		}
	}
	c.locate = sync.OnceValues(func() (string, error) { return m.fetchChecked(ctx, call, s, c.sum) })
	return c, mode, nil
}

func (m *Module) openServed(ctx context.Context, call fn.Call, ref fileserver.Ref, url string) (*content, Mode, error) {
	c := &content{locate: sync.OnceValues(func() (string, error) { return m.files.Locate(ctx, call, ref) })}
	info, err := m.files.Peek(ctx, call, ref)
	c.sum, c.size = info.Sum, info.Size()
	return c, modeOf(info.Mode()), notServed(err, call, url)
}

func notServed(err error, call fn.Call, url string) error {
	if _, ok := errors.AsType[*fileserver.NotFoundError](err); ok {
		return fmt.Errorf("Source file %s not found in saltenv '%s'", url, saltenv(call))
	}
	return err
}

func (m *Module) fetchChecked(ctx context.Context, call fn.Call, s Source, want fileserver.Sum) (string, error) {
	url, opts := s.URL(), s.fetchOptions(call)
	if isDownload(url) && s.SkipVerify && !s.UseETag {
		if cached := m.files.Cached(url, opts.Saltenv); cached != "" {
			return cached, nil
		}
	}
	opts.Sum = want
	path, err := m.files.Fetch(ctx, call, url, opts)
	if err != nil {
		return "", fmt.Errorf("Failed to cache %s: %w", fileserver.Redact(url), err)
	}
	if want.Hex == "" {
		return path, nil
	}
	have, err := m.files.Hash(path, want.Type)
	if err == nil && have != want {
		err = &mismatchError{name: fileserver.Redact(url), want: want, have: have}
	}
	return path, err
}

// Template holds the arguments that make a source a template.
type Template struct {
	Engine   string `salt:"template" doc:"The template engine: jinja."`
	Context  any    `salt:"context" doc:"Variables for the template."`
	Defaults any    `salt:"defaults" doc:"Variables that context overrides."`
}

func (t Template) check() error {
	if _, ok := t.Context.(*value.Dict); !ok && t.Context != nil {
		return errors.New("Context must be formed as a dict")
	}
	if _, ok := t.Defaults.(*value.Dict); !ok && value.Truth(t.Defaults) {
		return errors.New("Defaults must be formed as a dict")
	}
	return nil
}

// variables lays the defaults and the context over vars.
func (t Template) variables(vars *value.Dict) *value.Dict {
	for _, layer := range []any{t.Defaults, t.Context} {
		layer, _ := layer.(*value.Dict)
		for key, item := range layer.All() {
			vars.Set(key, value.Thaw(item))
		}
	}
	return vars
}

// Render runs text through a template engine.
func (m *Module) Render(ctx context.Context, call fn.Call, engine string, req render.Request) (string, error) {
	if engine != "jinja" && !slices.Contains([]string{"mako", "wempy", "py", "genshi", "cheetah"}, engine) {
		return "", fmt.Errorf("Specified template format %s is not supported", engine)
	}
	req.Saltenv = cmp.Or(req.Saltenv, saltenv(call))
	return m.renderer.Text(ctx, call, engine, req)
}

// renderSource renders a picked source. As in Salt, a binary file is left as it is.
func (m *Module) renderSource(ctx context.Context, call fn.Call, s Source, c *content, engine string, vars *value.Dict) (*content, error) {
	req := render.Request{Name: fileserver.Redact(s.URL()), Context: vars}
	var err error
	if ref, ok := fileserver.ParseURL(s.URL(), call.Saltenv); ok {
		req.Name = ref.Path
		req.Text, err = m.files.Read(ctx, call, ref.Saltenv, ref.Path)
	} else if req.Path, err = c.locate(); err == nil {
		req.Text, err = ReadText(req.Path)
	}
	if err != nil {
		return nil, err
	}
	if _, binary := TextOrBytes(req.Text).(value.Bytes); binary && !isText(req.Text) {
		return &content{text: req.Text}, nil
	}
	text, err := m.Render(ctx, call, engine, req)
	return &content{text: text}, err
}
