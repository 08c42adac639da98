package eauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/auth"
	"brine/internal/config"
	"brine/internal/value"
)

func load(t *testing.T, options string) (map[string]auth.Method, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "master"), []byte(options), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.LoadMaster(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	methods, _, err := Methods(cfg)
	return methods, err
}

func method(t *testing.T, name, options string) auth.Method {
	methods, err := load(t, options)
	if err != nil {
		t.Fatal(err)
	}
	return methods[name]
}

func TestFiles(t *testing.T) {
	for _, c := range []struct{ settings, line string }{
		{"", "zoé:secret"},
		{"^hashtype: md5, ^field_separator: ';', ^username_field: 2, ^password_field: 1", "5ebe2294ecd0e0f08eab7690d2a6ee69;zoé"},
		{"^filetype: htpasswd", "zoé:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="},
		{"^filetype: htpasswd", "zoé:$apr1$NZQlLTZJ$Rk6tvfoGDBqgI8s4FQA6l."},
		{"^filetype: htdigest, ^realm: r", "zoé:other:0\nzoé:r:4cb125fa16b112382bda5f670630d4b1"},
	} {
		for _, text := range []string{c.line, "\ufeff" + c.line + " \r\n", "# note\r\n\r\n" + c.line + "\r\n"} {
			path := filepath.Join(t.TempDir(), "users")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			check := method(t, "file", fmt.Sprintf("external_auth: {file: {^filename: %s, %s}}", path, c.settings))
			for _, try := range [][2]string{{"zoé", "secret"}, {"zoé", "secre"}, {"zo", "secret"}} {
				if _, err := check(t.Context(), try[0], try[1]); (err == nil) != (try == [2]string{"zoé", "secret"}) {
					t.Errorf("%q with %v: %v", text, try, err)
				}
			}
		}
	}
}

func TestAnUnknownHashIsNoPassword(t *testing.T) {
	for _, stored := range []string{"$y$j9T$salt$hash", "rqXexS6ZhobKA", "!", "*"} {
		if err := checkHtpasswd(stored, stored); !errors.Is(err, auth.ErrWrong) {
			t.Errorf("%s: %v", stored, err)
		}
	}
}

func TestREST(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/please-log-in":
		case r.PostFormValue("username") == "a&b" && r.PostFormValue("password") == "p=q":
			_, _ = w.Write([]byte(`["@jobs"]`))
		default:
			http.Redirect(w, r, "/please-log-in", http.StatusFound)
		}
	}))
	defer server.Close()
	check := method(t, "rest", "external_auth: {rest: {^url: '"+server.URL+"'}}")
	if profile, err := check(t.Context(), "a&b", "p=q"); err != nil || value.Repr(profile.Granted) != "['@jobs']" {
		t.Errorf("%v, %v", profile, err)
	}
	if _, err := check(t.Context(), "a&b", "guess"); !errors.Is(err, auth.ErrWrong) {
		t.Errorf("after a redirect: %v", err)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	for options, want := range map[string]string{
		"external_auth: {sharedsecret: {}}":                                         "not set",
		"external_auth: {file: {}}":                                                 "^filename",
		"external_auth: {file: {^filename: x, ^hastype: md5}}":                      "^hastype",
		"external_auth: {ldap: {}}\nauth.ldap.bindpw: x\nauth.ldap.filter: uid=ann": "auth.ldap.filter",
	} {
		if _, err := load(t, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", options, err)
		}
	}
}
