package user

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestDatabaseFollowsItsFile(t *testing.T) {
	d := &database[User]{name: "passwd", noun: "user", path: filepath.Join(t.TempDir(), "passwd"), parse: parseUser}
	write := func(text string) {
		if err := os.WriteFile(d.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("# comment\nbroken\nbrine-a:x:70001:5:A:/a:/bin/sh\nbrine-twin:x:70001:5::/:\n")
	if u, err := d.byID(t.Context(), 70001); err != nil || u.Name != "brine-a" || u.Home != "/a" {
		t.Errorf("got %+v, %v", u, err)
	}
	for _, name := range []string{"brine-b", "70001", "--help"} {
		if _, err := d.byName(t.Context(), name); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: %v", name, err)
		}
	}
	write("brine-b:x:70002:5::/b:/bin/sh")
	if u, err := d.byName(t.Context(), "brine-b"); err != nil || u.UID != 70002 {
		t.Errorf("got %+v, %v", u, err)
	}
}
