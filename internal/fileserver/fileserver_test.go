package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/value"
)

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// master answers as the daemon does, through msgpack.
type master struct {
	roots    *Roots
	cfg      config.Common
	requests atomic.Int32
}

func (m *master) Request(_ context.Context, cmd string, load *value.Dict) (any, error) {
	if m.requests.Add(1); cmd == CmdReceive {
		return Receive(&m.cfg, "web1", load) == nil, nil
	}
	answer, err := m.roots.Serve(cmd, load)
	if err != nil {
		return nil, err
	}
	return codec.UnpackWire(codec.Pack(answer))
}

func serve(t testing.TB) (root string, m *master, client *Client) {
	root = filepath.Join(t.TempDir(), "base")
	m = &master{roots: NewRoots(RootsOptions{Envs: bind.Map[[]string]{{Key: "base", Value: []string{root}}}, ChunkSize: 7})}
	m.cfg.CacheDir = t.TempDir()
	return root, m, NewRemote(m, ClientOptions{CacheDir: t.TempDir()})
}

func TestEveryChangeShowsAtOnce(t *testing.T) {
	root, _, client := serve(t)
	if _, err := client.Read(t.Context(), fn.Call{}, "base", "a/b"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing file gave %v", err)
	}
	for _, want := range []string{"first", "other", "", strings.Repeat("\xff\x00é", 20)} {
		write(t, filepath.Join(root, "a/b"), want)
		if got, err := client.Read(t.Context(), fn.Call{}, "base", "a/b"); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestOneJobAsksOnceForManyFiles(t *testing.T) {
	root, m, client := serve(t)
	for i := range 50 {
		write(t, filepath.Join(root, "d", fmt.Sprint(i)), "x")
	}
	call := fn.Call{Memo: new(fn.Memo)}
	for i := range 50 {
		if _, err := client.Stat(t.Context(), call, Ref{"base", fmt.Sprint("d/", i)}); err != nil {
			t.Fatal(err)
		}
	}
	if m.requests.Load() > siblingsAfter {
		t.Errorf("%d requests", m.requests.Load())
	}
}

func FuzzPathsStayInsideTheRoots(f *testing.F) {
	root, m, _ := serve(f)
	write(f, filepath.Join(root, "a/inside"), "public")
	write(f, filepath.Join(root, "../outside"), "private")
	for _, path := range []string{"../outside", "a/../../outside", "|../outside", root + "/../outside", "outside?saltenv=..", "a/inside"} {
		f.Add(path, "base")
		f.Add(path, "..")
	}
	f.Fuzz(func(t *testing.T, path, saltenv string) {
		for _, cmd := range []string{cmdServe, cmdFiles} {
			answer, _ := m.roots.Serve(cmd, value.DictOf("path", path, "prefix", path, "saltenv", saltenv, "loc", 0))
			if text := value.Str(answer); strings.Contains(text, "private") || strings.Contains(text, "outside") {
				t.Errorf("%s gave %s", cmd, text)
			}
		}
	})
}

func TestPush(t *testing.T) {
	root, m, client := serve(t)
	path, want := filepath.Join(root, "log"), strings.Repeat("x", 1<<20+5)
	write(t, path, want)
	if err := client.Push(t.Context(), path, "/var/log"); !errors.Is(err, ErrRefused) {
		t.Errorf("with file_recv off: %v", err)
	}
	m.cfg.FileRecv, m.cfg.FileRecvMaxSize = true, 1
	if err := client.Push(t.Context(), path, "/var/log"); !errors.Is(err, ErrRefused) {
		t.Errorf("over the limit: %v", err)
	}
	m.cfg.FileRecvMaxSize = 2
	err := client.Push(t.Context(), path, "/var/log")
	if got, _ := os.ReadFile(filepath.Join(m.cfg.CacheDir, "minions/web1/files/var/log")); string(got) != want || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	for _, part := range []upload{{Path: []string{"..", "web2"}}, {Path: []string{"a/../../b"}}, {Path: []string{"/a"}}, {Path: []string{"a"}, Loc: -1}} {
		if Receive(&m.cfg, "web1", bind.Dict(part)) == nil {
			t.Errorf("%v was taken", part)
		}
	}
}
