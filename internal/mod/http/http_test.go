package http

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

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
