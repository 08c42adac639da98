package ssh

import (
	"os"
	"path/filepath"
	"testing"
)

const key = "AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"

func TestOptionsMayHoldBlanksAndKeyTypes(t *testing.T) {
	want := authKey{`command="echo \" ssh-rsa x",no-pty`, "ssh-ed25519", key, "two words"}
	if got, ok := parseAuthKey(want.String() + "\r"); !ok || got != want {
		t.Errorf("got %+v", got)
	}
}

func TestTextCannotAuthorizeAnotherKey(t *testing.T) {
	for _, a := range []keyArgs{{Enc: "rsa", Comment: "x\nssh-rsa AAAA"}, {Enc: "rsa", Options: []string{"ssh-rsa AAAA"}}, {Enc: "ssh-rsa AAAA"}} {
		if k, err := a.key(key); err == nil {
			t.Errorf("would write %q", k)
		}
	}
}

func TestHashedNamesAreFound(t *testing.T) {
	options := hostOptions{Port: 2222}
	lines := []string{options.written("Example.org") + " ssh-ed25519 " + key, "example.org ssh-ed25519 " + key, "@revoked [example.org]:2222 ssh-rsa " + key}
	if keys, err := options.keysIn(lines, "example.org"); err != nil || len(keys) != 1 || keys[0].Hostname[0] != '|' {
		t.Errorf("got %+v, %v", keys, err)
	}
}

func TestAUsersLinkToAnothersFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	if os.Lchown(link, 4321, -1) != nil {
		t.Skip("needs root, to give a link away")
	}
	if (keyFile{path: filepath.Join(link, "authorized_keys")}).checkLinks() == nil {
		t.Error("followed the link")
	}
}

func FuzzAuthorizedKeys(f *testing.F) {
	f.Add(`from="a b" ssh-ed25519 ` + key + " c")
	f.Fuzz(func(t *testing.T, line string) {
		if k, ok := parseAuthKey(line); ok && !k.isOn(k.String()) {
			t.Errorf("%q loses its key when written", line)
		}
	})
}
