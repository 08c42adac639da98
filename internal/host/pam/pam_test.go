package pam

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ebitengine/purego"
)

func TestPasswordAndAccountMustBothPass(t *testing.T) {
	if _, err := purego.Dlopen("libpam.so.0", purego.RTLD_NOW); err != nil {
		t.Skip("needs libpam")
	}
	dir := t.TempDir()
	password := "auth required pam_exec.so quiet expose_authtok " + dir + "/check\n"
	for name, text := range map[string]string{
		"check":  "#!/bin/sh\n[ \"$PAM_USER:$(/usr/bin/tr -d '\\0')\" = 'ann:sécret' ]\n",
		"open":   password + "account required pam_permit.so\n",
		"locked": password + "account required pam_deny.so\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := Check("open", dir, "ann", "sécret"); err != nil {
		t.Error(err)
	}
	for _, try := range [][3]string{{"open", "ann", "guess"}, {"open", "bob", "sécret"}, {"locked", "ann", "sécret"}} {
		if _, refused := errors.AsType[Refusal](Check(try[0], dir, try[1], try[2])); !refused {
			t.Errorf("%v was not refused", try)
		}
	}
}
