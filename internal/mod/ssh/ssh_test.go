package ssh

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"brine/internal/host/user"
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
	if _, err := followLinks(filepath.Join(link, "authorized_keys"), mostLinks); err == nil {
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

func TestALinkThatAppearsLaterIsRefused(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err := os.Symlink(dir, dir+"/.ssh"); err != nil {
		t.Fatal(err)
	}
	for path, allowed := range map[string]bool{dir: true, dir + "/.ssh": false} {
		if err := pinned(path, func(string) error { return nil }); (err == nil) != allowed {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestWhoGetsANewDirectory(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	ann := &user.User{Name: "ann", Home: top + "/home", UID: 4321, GID: 4321}
	if (keyFile{top + "/home/.ssh/keys", ann}).create(t.Context(), nil) == nil {
		t.Error("made the home directory")
	}
	if err := os.Mkdir(ann.Home, 0o755); err != nil {
		t.Fatal(err)
	}
	for dir, own := range map[string]bool{"/home/.ssh": true, "/keys/ann": true, "/shared": false} {
		f := keyFile{top + dir + "/keys", ann}
		if err := f.create(t.Context(), []string{"# a"}); err != nil {
			t.Fatal(err)
		}
		var stat unix.Stat_t
		if err := unix.Stat(top+dir, &stat); err != nil || (stat.Uid == 4321) != (own && os.Geteuid() == 0) {
			t.Errorf("%s belongs to %d: %v", dir, stat.Uid, err)
		}
		if lines, _, err := f.read(); err != nil || len(lines) != 1 {
			t.Errorf("%s holds %q: %v", f.path, lines, err)
		}
	}
}

func TestAPipeIsNotRead(t *testing.T) {
	f := keyFile{path: filepath.Join(t.TempDir(), "keys")}
	if err := unix.Mkfifo(f.path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := f.read(); err == nil {
		t.Error("read it")
	}
}

func TestASecondLineCannotLiftARestriction(t *testing.T) {
	k, err := keyArgs{Options: []string{`from="10.0.0.1"`}}.key(key)
	if err != nil || k.enc != "ssh-ed25519" {
		t.Fatalf("got %q, %v", k, err)
	}
	lines := []string{k.String(), "ssh-ed25519 " + key}
	if due, after := k.due(lines), authorizing([]authKey{k})(lines); due != "update" || len(after) != 1 || k.due(after) != "" {
		t.Errorf("got %q, and then %q", due, after)
	}
}
