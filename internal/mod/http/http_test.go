package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"brine/internal/fn"
	"brine/internal/host/web"
	"brine/internal/value"
)

func TestQueryAndWait(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); requests.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintf(w, `[%q, %q]`, r.FormValue("a"), r.Header.Get("X-At"))
	}))
	defer server.Close()
	m := New(web.Options{})
	query := func() string {
		result, err := m.Funcs()[0].Call(t.Context(), fn.Call{}, []any{server.URL, "POST"},
			value.DictOf("data", value.DictOf("a", "x&y"), "header_list", value.ListOf("X-At: 1:2"), "decode", true))
		return fmt.Sprint(result.Value, err)
	}
	if got, want := query(), `{'status': 503, 'error': 'HTTP 503: Service Unavailable', 'body': '["x&y", "1:2"]'} <nil>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	plan, err := m.States()[1].Plan(t.Context(), fn.Call{}, value.DictOf("name", server.URL, "status", 200))
	if err != nil || plan.Failed || plan.Comment != "Status 200 was found." {
		t.Errorf("got %+v, %v", plan, err)
	}
	if got, want := query(), `{'body': '["x&y", "1:2"]', 'dict': ['x&y', '1:2']} <nil>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// serve answers /301 and its like with a redirect to the parameter "to", and most other paths with the request.
func serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch code, _ := strconv.Atoi(r.URL.Path[1:]); {
		case code > 0:
			w.Header().Set("Location", r.URL.Query().Get("to"))
			w.WriteHeader(code)
		case r.URL.Path == "/loop":
			w.Header().Set("Location", "/loop")
			w.WriteHeader(http.StatusFound)
		case r.URL.Path == "/latin":
			w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
			_, _ = io.WriteString(w, "caf\xe9")
		case r.URL.Path == "/slow":
			<-r.Context().Done()
		case r.URL.Path == "/drop":
			panic(http.ErrAbortHandler)
		default:
			_, _ = io.WriteString(w, strings.TrimSpace(r.Method+" "+string(body)+" "+r.Header.Get("Authorization")+r.Referer()))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnswers(t *testing.T) {
	own, other := serve(t), serve(t)
	for _, c := range []struct {
		path, want string
		args       []any
	}{
		{"/302?to=/", `{'body': 'PUT abc'}`, []any{"method", "PUT", "data", "abc"}},
		{"/301?to=/", `{'body': 'DELETE'}`, []any{"method", "DELETE"}},
		{"/302?to=/", `{'body': 'GET'}`, []any{"method", "POST", "data", "abc"}},
		{"/303?to=/", `{'body': 'GET'}`, []any{"method", "PUT", "data", "abc"}},
		{"/307?to=/", `{'body': 'POST abc'}`, []any{"method", "POST", "data", "abc"}},
		{"/302?to=/", `{'body': 'GET  Basic dTpw'}`, []any{"username", "u", "password", "p"}},
		{"/302?to=" + other + "/", `{'body': 'GET'}`, []any{"username", "u", "password", "p"}},
		{"/loop", `{'status': 302, 'error': 'HTTP 302: Found', 'body': ''}`, nil},
		{"/latin", `{'body': 'café'}`, nil},
		{"/drop", `{'status': 599, 'error': 'Stream closed'}`, nil},
		{"/slow", `{'status': 599, 'error': 'Timeout during request'}`, nil},
	} {
		var opts web.Options
		if c.path == "/slow" {
			opts.RequestTimeout = 200 * time.Millisecond
		}
		got, err := New(opts).Funcs()[0].Call(t.Context(), fn.Call{}, []any{own + c.path}, value.DictOf(c.args...))
		if err != nil || fmt.Sprint(got.Value) != c.want {
			t.Errorf("%s %v: got %v, %v, want %s", c.path, c.args, got.Value, err, c.want)
		}
	}
}

func TestWaitForComesSecond(t *testing.T) {
	got, err := New(web.Options{}).Funcs()[1].Call(t.Context(), fn.Call{}, []any{serve(t) + "/", int64(1)}, nil)
	if err != nil || fmt.Sprint(got.Value) != `{'body': 'GET'}` {
		t.Errorf("got %v, %v", got.Value, err)
	}
}

func TestATestRunWritesNothing(t *testing.T) {
	address, out := serve(t), t.TempDir()+"/out"
	args := value.DictOf("name", address+"/drop", "test_url", address+"/latin", "match", "café", "text_out", out)
	plan, err := New(web.Options{}).States()[0].Plan(t.Context(), fn.Call{Test: true}, args)
	if _, missing := os.Stat(out); err != nil || missing == nil || !strings.HasPrefix(plan.Comment, `Match text "café" was found.`) {
		t.Errorf("got %+v, %v, and %v for the file", plan, err, missing)
	}
}

func TestArgumentsThatFailByName(t *testing.T) {
	address := serve(t)
	for _, name := range []string{"match_type", "status_type", "stream", "handle"} {
		args := value.DictOf("name", address, "match", "GET", "status", int64(200), name, "glob")
		if _, err := New(web.Options{}).States()[0].Plan(t.Context(), fn.Call{}, args); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
