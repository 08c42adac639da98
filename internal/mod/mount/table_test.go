package mount

import (
	"cmp"
	"os"
	"path/filepath"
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
	for opts, want := range map[string]string{"defaults,nofail,size=1M,nosuid": "", "size=50%": "", "size=1023k": "", "size=2m,ro": "ro,size=2m", "suid": "suid"} {
		if got := strings.Join(current.lacks(strings.Split(opts, ","), nil), ","); got != want {
			t.Errorf("%s: got %q", opts, got)
		}
	}
}

func TestAChangeInFstabCausesARemountOnlyIfTheKernelCares(t *testing.T) {
	current, _ := parseEntry("a:/b /mnt nfs4 ro,nosuid,vers=4.2 0 0")
	listed, _ := parseEntry("a:/b /mnt nfs ro,noauto")
	for opts, want := range map[string]string{"ro,x-systemd.automount,comment=a,bg,nosuid": "", "ro,rsize=4096": "rsize=4096", "defaults": "ro"} {
		if got := strings.Join(current.drift(listed, strings.Split(opts, ","), nil), ","); got != want {
			t.Errorf("%s: got %q", opts, got)
		}
	}
}

func TestEditsSpareOtherDevicesAtTheSamePlace(t *testing.T) {
	m, fstab := New(), filepath.Join(t.TempDir(), "fstab")
	const spared = "/swap1 none swap sw\n/a.iso /media iso9660 noauto\n"
	err := os.WriteFile(fstab, []byte(spared+"/swap\\0432 none swap sw\n/b.iso /media iso9660 noauto\n"), 0o644)
	err = cmp.Or(err, m.forget(unmountedArgs{nameArgs: nameArgs{"none"}, Device: "/swap#2", fstabArgs: fstabArgs{fstab}}))
	if err = cmp.Or(err, m.save(fstab, entry{"/b.iso", "/media", "udf", "ro", "0", "0"})); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(fstab); string(got) != spared+"/b.iso\t\t/media\tudf\tro\t0 0\n" {
		t.Errorf("got %q", got)
	}
}
