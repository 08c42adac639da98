package git

import (
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

// lab is a directory with a repository o of one commit, and a home of its own.
type lab struct {
	*testing.T
	dir string
}

func newLab(t *testing.T) lab {
	if run.Which("git") == "" {
		t.Skip("needs git")
	}
	l := lab{t, t.TempDir()}
	t.Setenv("HOME", l.dir)
	t.Setenv("XDG_CONFIG_HOME", l.dir)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	l.sh("git config --global user.name A; git config --global user.email a@example.org; git init -qb main o; commit o 1")
	return l
}

func (l lab) sh(script string) string {
	l.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { echo $2 >$1/f; git -C $1 add f; git -C $1 commit -qm $2; }; `+script)
	cmd.Dir = l.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (l lab) plan(target string, args ...any) (state.Plan, error) {
	kwargs := value.DictOf("name", l.dir+"/o", "target", l.dir+"/"+target)
	kwargs.Update(value.DictOf(args...))
	return New().States()[0].Plan(l.Context(), fn.Call{}, kwargs)
}

func (l lab) apply(target string, args ...any) error {
	plan, err := l.plan(target, args...)
	if err == nil && plan.Apply != nil {
		_, err = plan.Apply(l.Context())
	}
	return err
}

// converge applies a state that must have work to do, and then none.
func (l lab) converge(target string, args ...any) {
	l.Helper()
	if plan, err := l.plan(target, args...); err != nil || plan.Apply == nil {
		l.Fatalf("%v: the forecast is %q, %v", args, plan.Comment, err)
	} else if err := l.apply(target, args...); err != nil {
		l.Fatalf("%v: %v", args, err)
	} else if plan, err = l.plan(target, args...); err != nil || plan.Apply != nil {
		l.Fatalf("%v: the second run has %q, %v", args, plan.Comment, err)
	}
}

func TestADamagedCloneLeavesTheRepositoryAboveItAlone(t *testing.T) {
	l := newLab(t)
	l.sh("git clone -q o outer; mkdir -p outer/inner/.git; echo mine >outer/f")
	if err := l.apply("outer/inner", "force_reset", true); err == nil || l.sh("cat outer/f") != "mine" {
		t.Errorf("got %v and %q", err, l.sh("cat outer/f"))
	}
}

func TestAQuotedFalseDiscardsNothing(t *testing.T) {
	l := newLab(t)
	l.sh("git clone -q o c; commit c mine; commit o 2")
	if err := l.apply("c", "force_reset", "False"); err == nil || l.sh("cat c/f") != "mine" {
		t.Errorf("got %v and %q", err, l.sh("cat c/f"))
	}
}

func TestLookingWritesNothing(t *testing.T) {
	l := newLab(t)
	const files = "find c -type f -exec cksum {} + | sort"
	before := l.sh("git clone -q o c; git -C c tag mine; commit o 2; touch -d 2020-01-01 c/f; " + files)
	if plan, err := l.plan("c"); err != nil || plan.Apply == nil || l.sh(files) != before {
		t.Errorf("got %+v, %v and\n%s\nwant\n%s", plan, err, l.sh(files), before)
	}
}

func TestClonesSettle(t *testing.T) {
	l := newLab(t)
	l.sh("git -C o tag v1; git -C o checkout -qb dev; commit o 2; git -C o checkout -q main")
	l.converge("named", "rev", "v1", "branch", "v1")
	l.converge("bare", "bare", true)
	l.converge("mirror", "mirror", true)
	for _, rev := range []string{"main", "dev"} {
		l.converge("shallow", "name", "file://"+l.dir+"/o", "depth", int64(1), "rev", rev, "branch", rev)
	}
	l.sh("commit o 3; git init -qb main empty")
	l.converge("bare", "bare", true)
	l.converge("mirror", "mirror", true)
	l.converge("empty", "rev", "main")
	l.sh("echo mine >named/f")
	l.converge("named", "rev", "dev", "branch", "dev", "force_checkout", true)
}

// serve offers the lab's repositories over HTTPS. /moved leads to elsewhere, and /private wants a password.
func (l lab) serve(elsewhere string, seen func(*http.Request)) string {
	backend := &cgi.Handler{Path: run.Which("git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + l.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	mux := http.NewServeMux()
	mux.Handle("/", backend)
	mux.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name == "ann" && password == `s3 $x\n'%s` {
			http.StripPrefix("/private", backend).ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	mux.HandleFunc("/moved/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere+strings.TrimPrefix(r.RequestURI, "/moved"), http.StatusFound)
	})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen(r)
		mux.ServeHTTP(w, r)
	}))
	l.Cleanup(server.Close)
	authority := filepath.Join(l.dir, "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		l.Fatal(err)
	}
	l.Setenv("GIT_SSL_CAINFO", authority)
	l.Setenv("no_proxy", "*")
	return server.URL
}

func TestThePasswordReachesOnlyItsServer(t *testing.T) {
	l := newLab(t)
	other := l.serve("", func(r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("another server got the password with %s", r.URL)
		}
	})
	own := l.serve(other, func(*http.Request) {})
	l.sh(`git config --global credential.helper store; git init -qb main top
		git -C top -c protocol.file.allow=always submodule -q add ../o sub; commit top 1`)
	login := []any{"https_user", "ann", "https_pass", `s3 $x\n'%s`}
	l.converge("c", append(login, "name", own+"/private/top", "submodules", true)...)
	l.converge("moved", append(login, "name", own+"/moved/o")...)
	if got := l.sh("cat c/sub/f; grep -rlF -e 's3 $x' -e 'ann:s3' . || true"); got != "1" {
		t.Errorf("got %q", got)
	}
	err := l.apply("d", "name", strings.Replace(own, "://", "://t0ken@", 1)+"/private/o")
	if err == nil || strings.Contains(err.Error(), "t0ken") {
		t.Errorf("got %v", err)
	}
}
