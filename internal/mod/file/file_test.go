package file

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/state"
	"brine/internal/value"
)

// machine has a work directory and a file root.
type machine struct {
	*testing.T
	work, root string
	states     state.Registry
}

func newMachine(t *testing.T) *machine {
	m := &machine{T: t, work: t.TempDir() + "/", root: t.TempDir() + "/"}
	roots := fileserver.NewRoots(fileserver.RootsOptions{Envs: bind.Map[[]string]{{Key: "base", Value: []string{m.root}}}})
	client := fileserver.NewLocal(roots, fileserver.ClientOptions{CacheDir: t.TempDir()})
	m.states.Add(New(client, render.New(render.Options{}), slog.New(slog.DiscardHandler), Options{}).States()...)
	return m
}

func (m *machine) apply(function, name string, args ...any) state.Done {
	f, _ := m.states.Lookup("file." + function)
	plan, err := f.Plan(m.Context(), fn.Call{}, value.DictOf(append(args, "name", m.work+name)...))
	return settle(m.Context(), fn.Call{}, plan, err)
}

func (m *machine) write(path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), WriteText(path, text)); err != nil {
		m.Fatal(err)
	}
}

func (m *machine) want(name, want string) {
	m.Helper()
	if got, err := ReadText(m.work + name); got != want || err != nil {
		m.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestDownloadIsCheckedAndFetchedOnce(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "new")
	}))
	defer server.Close()
	m, url := newMachine(t), strings.Replace(server.URL, "//", "//me:secret@", 1)+"/f"
	m.write(m.work+"f", "old")
	done := m.apply("managed", "f", "source", url, "source_hash", strings.Repeat("a", 64))
	if !done.Failed || !strings.Contains(done.Comment, "does not match") || strings.Contains(done.Comment, "secret") {
		t.Errorf("got %+v", done)
	}
	m.want("f", "old")
	for range 2 {
		m.apply("managed", "f", "source", url, "source_hash", fmt.Sprintf("%x", sha256.Sum256([]byte("new"))))
	}
	if m.want("f", "new"); requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestRecurseOfManyFilesCleansAllButTheExcluded(t *testing.T) {
	m := newMachine(t)
	for i := range batchFrom {
		m.write(fmt.Sprintf("%stree/%d/%d", m.root, i%7, i), fmt.Sprint(i))
	}
	m.write(m.work+"out/logs/a.log", "kept")
	m.write(m.work+"out/logs/junk", "")
	for _, want := range []int{batchFrom + 7 + 1, 0} {
		if done := m.apply("recurse", "out", "source", "salt://tree", "clean", true, "exclude_pat", "*.log"); done.Failed || done.Changes.Len() != want {
			t.Errorf("%d changes, want %d: %s", done.Changes.Len(), want, done.Comment)
		}
	}
	m.want("out/3/199", "199")
	m.want("out/logs/a.log", "kept")
}

func TestEditsOfFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct {
		function, before, after string
		args                    []any
	}{
		{"line", "a\r\nb\r\n", "a\r\nx\r\nb\r\n", []any{"content", "x", "mode", "ensure", "after", "^a$"}},
		{"line", "  a\n", "  a\n  x\n", []any{"content", "x", "mode", "ensure", "after", "a"}},
		{"line", "a\r\nb\nc\n", "a\r\nb\nx\nc\n", []any{"content", "x", "mode", "ensure", "after", "b"}},
		{"keyvalue", "a=1\nb=1\r\n", "a=2\nb=1\r\n", []any{"key", "a", "value", "2"}},
		{"replace", "caf\xe9 is old\n", "caf\xe9 is old\n", []any{"pattern", "old", "repl", "new", "encoding", "utf-8"}},
		{"replace", "\ufffd is old\n", "\ufffd is new\n", []any{"pattern", "old", "repl", "new", "encoding", "utf-8"}},
		{"keyvalue", "a=1", "a=1\nb=2\n", []any{"key", "b", "value", "2", "append_if_not_found", true}},
		{"comment", "a\r\nb\r\n", "#a\r\nb\r\n", []any{"regex", "^a$"}},
		{"append", "\ufeffa", "\ufeffa\nb\n", []any{"text", value.ListOf("a", "b")}},
		{"replace", "caf\xe9 is old\n", "caf\xe9 is new\n", []any{"pattern", "old(?=\n)", "repl", "new"}},
	} {
		m := newMachine(t)
		m.write(m.work+"f", c.before)
		for range 2 {
			m.apply(c.function, "f", c.args...)
			m.want("f", c.after)
		}
	}
}

func TestTidiedKeepsYoungFiles(t *testing.T) {
	m := newMachine(t)
	m.write(m.work+"d/young", "x")
	m.apply("touch", "d/old", "mtime", 1000)
	m.apply("touch", "d", "mtime", 1000)
	m.apply("tidied", "", "age", 7, "rmdirs", true, "time_comparison", "mtime")
	if m.want("d/young", "x"); Exists(m.work + "d/old") {
		t.Error("the old file stayed")
	}
}

func TestDiffOfALongFile(t *testing.T) {
	before := strings.Repeat("a\n", exactDiffLines) + "old\n"
	got := Diff(fileLines(before), fileLines(strings.Replace(before, "old", "new", 1)))
	if want := "--- \n+++ \n@@ -19998,4 +19998,4 @@\n a\n a\n a\n-old\n+new\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzFindSum(f *testing.F) {
	f.Add("SHA1 (a) = " + strings.Repeat("A", 40))
	f.Fuzz(func(t *testing.T, text string) {
		if sum := findSum(text, "", "/a", "b"); sum.Hex != "" {
			if again, err := parseSum(sum.Type + "=" + sum.Hex); again != sum || err != nil {
				t.Errorf("%v read back as %v, %v", sum, again, err)
			}
		}
	})
}

func TestAccumulatedTextReachesItsBlock(t *testing.T) {
	m, call := newMachine(t), fn.Call{Memo: new(fn.Memo)}
	m.write(m.work+"f", "<\n>\n")
	for _, id := range []string{"mine", "other"} {
		args := accumulatedArgs{Name: id, Filename: m.work + "f", Text: []any{id}, RequireIn: []any{value.DictOf("file", id)}}
		if _, err := accumulated(t.Context(), call, args); err != nil {
			t.Fatal(err)
		}
	}
	f, _ := m.states.Lookup("file.blockreplace")
	plan, err := f.Plan(t.Context(), call, value.DictOf("name", m.work+"f", "__id__", "mine", "marker_start", "<", "marker_end", ">", "content", "own"))
	settle(t.Context(), call, plan, err)
	m.want("f", "<\nown\nmine\n>\n")
}
