package fileserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/web"
)

// ClientOptions configures a Client.
type ClientOptions struct {
	// CacheDir is the cachedir option. Copies go under its files, extrn_files and localfiles.
	CacheDir string
	// HashType is sha256 unless set.
	HashType string
	HTTP     web.Options
}

// server is where salt:// files come from: local roots or a master.
type server interface {
	envs(ctx context.Context, call fn.Call) ([]string, error)
	// list answers cmdFiles, cmdDirs or cmdEmptyDirs.
	list(ctx context.Context, call fn.Call, req listRequest) ([]string, error)
	links(ctx context.Context, saltenv, prefix string) (map[string]string, error)
	stat(ctx context.Context, call fn.Call, ref Ref) (Info, error)
	// forget drops what the job was told about a file that has since changed.
	forget(call fn.Call, ref Ref)
	send(ctx context.Context, w io.Writer, ref Ref, size int64) error
}

type listRequest struct {
	cmd, saltenv, prefix string
	// tree says that the caller goes on to use each file.
	tree bool
}

// Client reads salt:// files, local files and HTTP(S) URLs. A missing file
// gives an error that matches fs.ErrNotExist. It is safe for concurrent use.
type Client struct {
	server server
	roots  *Roots // nil when the files are a master's
	opts   ClientOptions
	sums   sumCache
}

// NewLocal returns a client of directories on this machine.
func NewLocal(roots *Roots, opts ClientOptions) *Client {
	return newClient(local{roots}, roots, opts)
}

// NewRemote returns a client of a master, Brine's or Python Salt's.
func NewRemote(master Requester, opts ClientOptions) *Client {
	return newClient(remote{master}, nil, opts)
}

func newClient(s server, roots *Roots, opts ClientOptions) *Client {
	opts.HashType = cmp.Or(opts.HashType, "sha256")
	return &Client{server: s, roots: roots, opts: opts, sums: sumCache{minSize: 256 << 10}}
}

// Options returns what the client was built with.
func (c *Client) Options() ClientOptions { return c.opts }

// Envs returns the environments: local ones in the configured order, a master's as it sends them.
func (c *Client) Envs(ctx context.Context, call fn.Call) ([]string, error) {
	return c.server.envs(ctx, call)
}

// Files returns the sorted paths that start with prefix. The caller must not change the slice.
func (c *Client) Files(ctx context.Context, call fn.Call, saltenv, prefix string) ([]string, error) {
	return c.server.list(ctx, call, listRequest{cmd: cmdFiles, saltenv: saltenv, prefix: prefix})
}

// Tree is Files for a caller that goes on to use each one: a Brine master sends their hashes along.
func (c *Client) Tree(ctx context.Context, call fn.Call, saltenv, prefix string) ([]string, error) {
	return c.server.list(ctx, call, listRequest{cmd: cmdFiles, saltenv: saltenv, prefix: prefix, tree: true})
}

// Dirs is Files for directories.
func (c *Client) Dirs(ctx context.Context, call fn.Call, saltenv, prefix string) ([]string, error) {
	return c.server.list(ctx, call, listRequest{cmd: cmdDirs, saltenv: saltenv, prefix: prefix})
}

// EmptyDirs is Files for empty directories.
func (c *Client) EmptyDirs(ctx context.Context, call fn.Call, saltenv, prefix string) ([]string, error) {
	return c.server.list(ctx, call, listRequest{cmd: cmdEmptyDirs, saltenv: saltenv, prefix: prefix})
}

// Symlinks maps the links that start with prefix to their targets.
func (c *Client) Symlinks(ctx context.Context, saltenv, prefix string) (map[string]string, error) {
	return c.server.links(ctx, saltenv, prefix)
}

// States returns the sorted names of an environment's SLS files.
func (c *Client) States(ctx context.Context, call fn.Call, saltenv string) ([]string, error) {
	files, err := c.Files(ctx, call, saltenv, "")
	var names []string
	for _, file := range files {
		// Editors keep locks under hidden names, such as .#init.sls.
		if name, ok := strings.CutSuffix(file, ".sls"); ok && !strings.Contains("/"+name, "/.") {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Stat returns a served file's hash, mode and size.
func (c *Client) Stat(ctx context.Context, call fn.Call, ref Ref) (Info, error) {
	return c.server.stat(ctx, call, ref)
}

// Peek is Stat, but leaves out the hash of a file on this machine, which is quicker to compare than to hash.
func (c *Client) Peek(ctx context.Context, call fn.Call, ref Ref) (Info, error) {
	if c.roots == nil {
		return c.Stat(ctx, call, ref)
	}
	found, err := local{c.roots}.find(ref)
	if err != nil {
		return Info{}, err
	}
	return Info{Stat: statOf(found.Info)}, nil
}

// Hash digests a local file, and remembers the result while a large one stays unchanged.
func (c *Client) Hash(path, hashType string) (Sum, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Sum{}, err
	}
	return c.sums.sum(path, info, cmp.Or(hashType, c.opts.HashType))
}

// Locate returns a path on this machine that holds a served file: in the roots
// when they are local, and otherwise in the cache. It is only for reading.
func (c *Client) Locate(ctx context.Context, call fn.Call, ref Ref) (string, error) {
	if c.roots == nil {
		return c.Cache(ctx, call, ref)
	}
	found, err := local{c.roots}.find(ref)
	return found.Path, err
}

// Read returns the text of the served file at a relative path.
func (c *Client) Read(ctx context.Context, call fn.Call, saltenv, path string) (string, error) {
	ref := Ref{Saltenv: cmp.Or(saltenv, "base"), Path: path}
	if c.roots == nil {
		if text, current, err := c.readCached(ctx, call, ref); current || err != nil {
			return text, err
		}
	}
	located, err := c.Locate(ctx, call, ref)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(located)
	return string(data), err
}

// SLS is a state or pillar file.
type SLS struct {
	// Path is relative to the roots, such as "web/init.sls".
	Path string
	Text string
}

// ReadSLS finds the name "a.b" as a/b.sls or else a/b/init.sls.
func (c *Client) ReadSLS(ctx context.Context, call fn.Call, saltenv, name string) (sls SLS, err error) {
	stem := strings.ReplaceAll(name, ".", "/")
	for _, sls.Path = range []string{stem + ".sls", stem + "/init.sls"} {
		if sls.Text, err = c.Read(ctx, call, saltenv, sls.Path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return sls, err
}
