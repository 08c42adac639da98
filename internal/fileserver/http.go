package fileserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// ExternalPath is where Salt keeps its copy of a download.
func (c *Client) ExternalPath(source, saltenv string) string {
	const longestName = 255
	_, rest, _ := strings.Cut(source, "://")
	rest, _, _ = strings.Cut(rest, "#")
	rest, query, _ := strings.Cut(rest, "?")
	host, name, _ := strings.Cut(rest, "/")
	host = strings.ReplaceAll(host[strings.LastIndex(host, "@")+1:], ":", "")
	if name = "/" + name; query != "" {
		name += "-" + query
	}
	if len(name) > longestName {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	} else if confined(name) == "/" || strings.HasSuffix(name, "/") {
		name += "/index.html"
	}
	return filepath.Join(c.opts.CacheDir, "extrn_files", confined(cmp.Or(saltenv, "base")), confined(host), confined(name))
}

func (c *Client) fetchHTTP(ctx context.Context, source string, opts FetchOptions) (string, error) {
	path := c.ExternalPath(source, opts.Saltenv)
	if opts.Sum.Hex != "" {
		if have, err := c.Hash(path, opts.Sum.Type); err == nil && have == opts.Sum {
			return path, nil
		}
	}
	var knownTag []byte
	if _, err := os.Stat(path); err == nil && opts.UseETag {
		knownTag, _ = os.ReadFile(path + ".etag") // without one, the file is downloaded again
	}
	response, err := c.request(ctx, http.MethodGet, source, strings.TrimSpace(string(knownTag)), opts.SkipVerify)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified {
		return path, nil
	}
	pending, err := c.createCached(path)
	if err != nil {
		return "", err
	}
	defer pending.Discard()
	if err := c.opts.HTTP.CopyBody(pending, response); err != nil {
		return "", readError(err, response.Request.URL)
	}
	// Synced, because a copy with an ETag or skip_verify is trusted without a hash.
	if err := pending.Sync(); err != nil {
		return "", err
	}
	if err := os.Remove(path + ".etag"); err != nil && !errors.Is(err, fs.ErrNotExist) { // it is of the old content
		return "", err
	}
	if err := pending.Commit(); err != nil || !opts.UseETag {
		return path, err
	}
	return path, c.Store(path+".etag", strings.NewReader(response.Header.Get("ETag")))
}

// Download writes an HTTP(S) URL's content to w, without caching it.
func (c *Client) Download(ctx context.Context, w io.Writer, source string, opts FetchOptions) error {
	response, err := c.request(ctx, http.MethodGet, source, "", opts.SkipVerify)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := c.opts.HTTP.CopyBody(w, response); err != nil {
		return readError(err, response.Request.URL)
	}
	return nil
}

// Reachable reports whether a server has something at an HTTP(S) URL.
func (c *Client) Reachable(ctx context.Context, source string, opts FetchOptions) bool {
	response, err := c.request(ctx, http.MethodHead, source, "", opts.SkipVerify)
	return err == nil && response.Body.Close() == nil
}

func (c *Client) request(ctx context.Context, method, source, etag string, skipVerify bool) (*http.Response, error) {
	if scheme := Scheme(source); scheme != "http" && scheme != "https" {
		return nil, fmt.Errorf("Brine does not support %s:// sources", scheme)
	}
	settings := c.opts.HTTP
	settings.SkipVerify = skipVerify
	client, err := settings.Client()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, source, nil)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid URL", Redact(source))
	}
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, readError(err, request.URL)
	}
	if code := response.StatusCode; code/100 != 2 && (code != http.StatusNotModified || etag == "") {
		response.Body.Close()
		return nil, readError(fmt.Errorf("HTTP %d: %s", code, http.StatusText(code)), request.URL)
	}
	return response, nil
}

// readError names only the URL's path, as the rest may hold credentials.
func readError(err error, address *url.URL) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("Error: %w reading %s", err, address.EscapedPath())
}
