package file

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"brine/internal/value"
)

func (m *machine) wantMode(name string, want uint32) {
	m.Helper()
	if st, err := stat(m.work+name, false); err != nil || st.Mode&0o7777 != want {
		m.Errorf("%s is %+v (%v), want mode %04o", name, st, err, want)
	}
}

func TestDirectoryKeepsItsOwnModeWhateverItRecurses(t *testing.T) {
	m := newMachine(t)
	m.write(m.work+"d/f", "")
	m.apply("directory", "d", "mode", "700", "user", os.Geteuid(), "recurse", value.ListOf("user"))
	m.wantMode("d", 0o700)
}

func TestBackupOpensToNoMoreUsersThanItsFile(t *testing.T) {
	// Version 2; the owner may write, user 1 may read, the group and others nothing; the mask is read.
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x01\x00\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	m := newMachine(t)
	m.write(m.work+"f", "old\n")
	if err := unix.Setxattr(m.work+"f", accessACL, []byte(acl), 0); err != nil {
		t.Skip("needs a file system with ACLs:", err)
	}
	m.apply("replace", "f", "pattern", "old", "repl", "new")
	got := make([]byte, len(acl))
	if _, err := unix.Getxattr(m.work+"f.bak", accessACL, got); err != nil || string(got) != acl {
		t.Errorf("the backup's ACL is %q (%v)", got, err)
	}
}

// newHome adds root's etc/ with a secret, and the home of user 1 with links of that user's.
func newHome(t *testing.T, links map[string]string) *machine {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to give links to another user")
	}
	m := newMachine(t)
	m.write(m.work+"etc/secret", "hush\n")
	m.write(m.work+"home/own/f", "old\n")
	m.write(m.root+"tree/secret", "new\n")
	err := errors.Join(os.Chown(m.work+"home", 1, 1), os.Chown(m.work+"home/own", 1, 1), os.Chmod(m.work+"etc", 0o755))
	for link, target := range links {
		err = errors.Join(err, os.Symlink(target, m.work+link), os.Lchown(m.work+link, 1, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAUsersLinkToAnothersFilesIsNotFollowed(t *testing.T) {
	m := newHome(t, map[string]string{"home/f": "../etc/secret", "home/d": "../etc", "home/new": "../etc/new", "home/hop": "own/../f"})
	for _, c := range [][]any{
		{"managed", "home/f", "contents", "x"},
		{"managed", "home/hop", "user", 1},
		{"managed", "home/new", "contents", "x"},
		{"managed", "home/d/secret", "contents", "x", "follow_symlinks", false},
		{"serialize", "home/f", "dataset", "x"},
		{"decode", "home/f", "encoded_data", "eA=="},
		{"append", "home/f", "text", "x"},
		{"append", "home/new", "text", "x"},
		{"replace", "home/f", "pattern", "h", "repl", "x", "ignore_if_missing", true},
		{"line", "home/f", "match", "h", "mode", "delete"},
		{"keyvalue", "home/f", "key", "k", "value", "v", "append_if_not_found", true},
		{"touch", "home/new"},
		{"directory", "home/d/", "clean", true},
		{"directory", "home/d", "user", 1, "recurse", value.ListOf("user")},
		{"recurse", "home/d", "source", "salt://tree"},
		{"tidied", "home/d"},
		{"absent", "home/d/secret"},
		{"copy", "home/d", "source", m.root + "tree/secret", "subdir", true, "force", true},
	} {
		if done := m.apply(c[0].(string), c[1].(string), c[2:]...); !done.Failed || !strings.Contains(done.Comment, "Refusing to follow") {
			t.Errorf("%v: %+v", c, done)
		}
	}
	done := m.apply("managed", "home/f", "contents", "x", "follow_symlinks", false)
	if m.want("home/f", "x\n"); strings.Contains(done.Changes.String(), "hush") {
		t.Errorf("the diff shows the link's target: %v", done.Changes)
	}
	m.apply("absent", "home/d")
	m.want("etc/secret", "hush\n")
	if left, _ := filepath.Glob(m.work + "etc/*"); len(left) != 1 || lexists(m.work+"home/d") {
		t.Errorf("etc holds %v, or the link is still there", left)
	}
}

func TestLinksThatGiveTheirUserNothingAreFollowed(t *testing.T) {
	m := newHome(t, map[string]string{"home/current": "own", "home/f": "own/f", "home/new": "own/new", "etc/given": "secret"})
	for name, target := range map[string]string{"home/current/f": "home/own/f", "home/f": "home/own/f", "home/new": "home/own/new", "etc/given": "etc/secret"} {
		m.apply("managed", name, "contents", name)
		m.want(target, name+"\n")
	}
}
