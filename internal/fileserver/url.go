package fileserver

import (
	"cmp"
	"io/fs"
	"strings"

	"brine/internal/pattern"
)

// Ref names a file on the file server.
type Ref struct {
	Saltenv string
	// Path is relative to the environment's roots.
	Path string
}

// ParseURL reads a salt:// URL. Its own "?saltenv=" wins over saltenv, which wins over "base".
func ParseURL(url, saltenv string) (Ref, bool) {
	path, ok := strings.CutPrefix(url, "salt://")
	if !ok {
		return Ref{}, false
	}
	path, _, _ = strings.Cut(path, "?env=")
	path, named, _ := strings.Cut(path, "?saltenv=")
	return Ref{Saltenv: cmp.Or(named, saltenv, "base"), Path: strings.TrimLeft(path, "/|")}, true
}

// URL is the file's salt:// address, without its environment.
func (r Ref) URL() string { return "salt://" + r.Path }

// Scheme returns a source's URL scheme in lower case, or "" for a plain path.
func Scheme(source string) string {
	scheme, _, ok := strings.Cut(source, "://")
	if !ok || strings.Contains(scheme, "/") {
		return ""
	}
	return strings.ToLower(scheme)
}

// LocalPath returns the path that a plain path or a file:// URL names.
func LocalPath(source string) (string, bool) {
	path := strings.TrimPrefix(source, "file://")
	return path, Scheme(path) == ""
}

var credentials = pattern.Lazy(`(?i)(https?://)[^/\n]*@`)

// Redact hides the credentials of the URLs in a text, for comments and logs.
func Redact(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return credentials().ReplaceAllString(text, "$1<redacted>@")
}

// NotFoundError is a file that the file server lacks. It matches fs.ErrNotExist.
type NotFoundError struct {
	Ref Ref
}

func (e *NotFoundError) Error() string {
	return "Source file " + e.Ref.URL() + " not found in saltenv '" + e.Ref.Saltenv + "'"
}

func (e *NotFoundError) Unwrap() error { return fs.ErrNotExist }
