package fileserver

import "testing"

func TestRedactHidesCredentialsWhereverTheURLStands(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:p@ss w@host/a@b":               "https://<redacted>@host/a@b",
		"HTTP://token@host":                        "HTTP://<redacted>@host",
		"x @ git+https://t@a/r, 'http://u:p@b/' .": "x @ git+https://<redacted>@a/r, 'http://<redacted>@b/' .",
		"https://host/a@b":                         "https://host/a@b",
		"git@host:repo":                            "git@host:repo",
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}
