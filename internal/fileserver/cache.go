package fileserver

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
)

// CachePath is where Salt keeps its copy of a served file.
func (c *Client) CachePath(ref Ref) string {
	return filepath.Join(c.opts.CacheDir, "files", confined(ref.Saltenv), confined(ref.Path))
}

// confined keeps a path from climbing out of the directory that it is joined to.
func confined(path string) string { return filepath.Clean("/" + path) }

// Cache brings the copy of a served file up to date and returns its path.
func (c *Client) Cache(ctx context.Context, call fn.Call, ref Ref) (string, error) {
	const attempts = 3
	path := c.CachePath(ref)
	for range attempts {
		info, err := c.Stat(ctx, call, ref)
		if err != nil {
			return "", err
		}
		if have, err := c.Hash(path, info.Sum.Type); err == nil && have == info.Sum {
			return path, nil
		}
		if err := c.download(ctx, ref, info, path); !errors.Is(err, errChanged) {
			return path, err
		}
		c.server.forget(call, ref)
	}
	return "", fmt.Errorf("fetch %s: %w", ref.URL(), errChanged)
}

var errChanged = errors.New("the file changed while it was being fetched")

func (c *Client) download(ctx context.Context, ref Ref, info Info, path string) error {
	digest, err := NewHash(info.Sum.Type)
	if err != nil {
		return err
	}
	pending, err := c.createCached(path)
	if err != nil {
		return err
	}
	defer pending.Discard()
	if err := c.server.send(ctx, io.MultiWriter(pending, digest), ref, info.Size()); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != info.Sum.Hex {
		return errChanged
	}
	return pending.Commit()
}

// createCached starts a private file in the cache. It first clears away a
// directory that has since become a file on the server, or the reverse.
func (c *Client) createCached(path string) (*atomicfile.Pending, error) {
	opts := atomicfile.Options{Perm: 0o600, NoFollow: true, NoSync: true}
	pending, err := atomicfile.Create(path, opts)
	if err == nil {
		return pending, nil
	}
	if errors.Is(err, syscall.EISDIR) {
		if err := os.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	if errors.Is(err, syscall.ENOTDIR) {
		for dir := filepath.Dir(path); len(dir) > len(c.opts.CacheDir); dir = filepath.Dir(dir) {
			_ = syscall.Unlink(dir) // fails for all but the file that is in the way
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return atomicfile.Create(path, opts)
}

// lastReadKey names the text that a job read last: states often take one template in turn.
type lastReadKey struct{}

type summedText struct {
	sum  Sum
	text string
}

// readCached returns a copy that is up to date, reading it only once.
func (c *Client) readCached(ctx context.Context, call fn.Call, ref Ref) (text string, current bool, err error) {
	info, err := c.Stat(ctx, call, ref)
	if err != nil {
		return "", false, err
	}
	last, _ := fn.Remember(call.Memo, lastReadKey{}, func() (*atomic.Pointer[summedText], error) { return new(atomic.Pointer[summedText]), nil })
	if known := last.Load(); known != nil && known.sum == info.Sum {
		return known.text, true, nil
	}
	data, err := os.ReadFile(c.CachePath(ref))
	if err != nil {
		return "", false, nil
	}
	if have, err := HashReader(bytes.NewReader(data), info.Sum.Type); err != nil || have != info.Sum {
		return "", false, nil
	}
	text = string(data)
	last.Store(&summedText{info.Sum, text})
	return text, true, nil
}

// FetchOptions says how to get a source.
type FetchOptions struct {
	// Saltenv is the environment of a salt:// URL that names none.
	Saltenv string
	// Sum, when set, lets a matching copy stand in for a download.
	Sum Sum
	// SkipVerify accepts any TLS certificate.
	SkipVerify bool
	// UseETag asks the server whether the cached copy is still current.
	UseETag bool
}

// Fetch returns a path on this machine that holds source: a local file's own,
// or that of the cached copy of a salt:// or HTTP(S) URL.
func (c *Client) Fetch(ctx context.Context, call fn.Call, source string, opts FetchOptions) (string, error) {
	if ref, ok := ParseURL(source, opts.Saltenv); ok {
		return c.Cache(ctx, call, ref)
	}
	path, ok := LocalPath(source)
	if !ok {
		return c.fetchHTTP(ctx, source, opts)
	}
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("Path '%s' is not absolute", path)
	}
	_, err := os.Stat(path)
	return path, err
}

// Dest is the path that Fetch returns for source.
func (c *Client) Dest(source, saltenv string) string {
	if ref, ok := ParseURL(source, saltenv); ok {
		return c.CachePath(ref)
	}
	if path, ok := LocalPath(source); ok {
		return path
	}
	return c.ExternalPath(source, saltenv)
}

// Cached returns the path of the cache's copy of source, or "" if there is none.
func (c *Client) Cached(source, saltenv string) string {
	paths := []string{c.Dest(source, saltenv)}
	if path, ok := LocalPath(source); ok {
		paths = []string{c.CachePath(Ref{Saltenv: saltenv, Path: path}), c.localCopyPath(path)}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// Evict removes the cache's copy of a salt:// or HTTP(S) source.
func (c *Client) Evict(source, saltenv string) {
	if _, local := LocalPath(source); !local {
		_ = os.Remove(c.Dest(source, saltenv)) // a copy that stays does no harm
	}
}

func (c *Client) localCopyPath(path string) string {
	return filepath.Join(c.opts.CacheDir, "localfiles", confined(path))
}

// CacheLocal copies a file of this machine into the cache and returns the copy's path.
func (c *Client) CacheLocal(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	dest := c.localCopyPath(path)
	return dest, c.Store(dest, file)
}

// Store writes a file at one of the cache's paths.
func (c *Client) Store(path string, content io.Reader) error {
	pending, err := c.createCached(path)
	if err != nil {
		return err
	}
	defer pending.Discard()
	if _, err := io.Copy(pending.File, content); err != nil {
		return err
	}
	return pending.Commit()
}
