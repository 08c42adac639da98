package pkg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/pkgmgr"
	"brine/internal/value"
)

func TestVersionSpecifications(t *testing.T) {
	m := New(&pkgmgr.Apt{}, nil)
	for spec, want := range map[string]string{
		"": "1.0-1 1.5-1 1:0.9-1", "1.5-1": "1.5-1", "0.9-1": "1:0.9-1", "1.*": "1.0-1 1.5-1", ">=1.2, <2": "1.5-1", "!=1.0-1": "1.5-1 1:0.9-1", "> 1.5-1": "1:0.9-1",
	} {
		if got, err := m.fulfilling([]string{"1.0-1", "1.5-1", "1:0.9-1"}, spec, nil); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, %v", spec, got, err)
		}
	}
	if _, err := m.fulfilling(nil, "=>1", nil); err == nil {
		t.Error("took an operator that does not exist")
	}
}

func TestRepositoryWithItsOwnKey(t *testing.T) {
	m := &Module{apt: true, etc: t.TempDir()}
	list, keyring := filepath.Join(m.etc, "apt", "sources.list"), filepath.Join(m.etc, "keyrings", "tea.gpg")
	if err := os.Mkdir(filepath.Dir(list), 0o755); err != nil {
		t.Fatal(err)
	}
	line := "deb [signed-by=" + keyring + "] https://example.org stable main"
	manage := func(key string) (changed bool, err error) {
		var a repoArgs
		if err := bind.Args(&a, nil, value.DictOf("name", line, "key_text", key, "refresh", false)); err != nil {
			t.Fatal(err)
		}
		plan, err := m.repoManaged(t.Context(), fn.Call{}, a)
		if plan.Apply != nil {
			_, err = plan.Apply(t.Context())
		}
		return plan.Apply != nil, err
	}
	if _, err := manage("<html>Not found</html>"); err == nil {
		t.Error("took an error page for a key")
	}
	for _, want := range []bool{true, false} {
		if changed, err := manage(armorStart + "\r\nComment: x\r\n\r\nmAECAw==\r\n=abcd\r\n-----END PGP PUBLIC KEY BLOCK-----"); err != nil || changed != want {
			t.Errorf("changed: %v, %v", changed, err)
		}
	}
	for path, want := range map[string]string{list: line + "\n", keyring: "\x98\x01\x02\x03"} {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q", path, got)
		}
	}
}

func TestAKeyThatCrossesTheNetworkInTheClearIsRefusedByDefault(t *testing.T) {
	for address, refused := range map[string]bool{
		"http://apt.example.com/key": true, " HTTP://192.0.2.1/key": true, "http://127.0.0.1.example.com/key": true,
		"https://apt.example.com/key": false, "http://127.0.0.1:8080/key": false, "http://[::1]/key": false, "salt://key": false,
	} {
		var args repoArgs
		if err := bind.Into(value.DictOf("name", "deb http://apt.example.com stable main", "key_url", address), &args); err != nil {
			t.Fatal(err)
		}
		if err := args.checkKeys(pkgmgr.Source{}); (err != nil) != refused {
			t.Errorf("%s: %v", address, err)
		}
	}
}
