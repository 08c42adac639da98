package mount

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnEntryReadsBackAsWritten(t *testing.T) {
	name := rapid.StringMatching(`/[a \t\n\\04é]{1,8}`)
	rapid.Check(t, func(t *rapid.T) {
		e := entry{name.Draw(t, "device"), name.Draw(t, "dir"), "ext4", "defaults", "0", "2"}
		if got, ok := parseEntry(e.String()); !ok || got != e {
			t.Fatalf("%q gave %+v", e, got)
		}
	})
}

func TestOnlyAContradictionCausesARemount(t *testing.T) {
	current, _ := parseEntry("tmpfs /tmp tmpfs rw,nosuid,relatime,size=1024k 0 0")
	for opts, want := range map[string]string{"defaults,nofail,size=1M,nosuid": "", "size=50%": "", "size=2m,ro": "ro,size=2m", "suid": "suid"} {
		if got := strings.Join(current.lacks(strings.Split(opts, ","), nil), ","); got != want {
			t.Errorf("%s: got %q", opts, got)
		}
	}
}
