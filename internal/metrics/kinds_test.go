package metrics

import "testing"

func TestKindOf(t *testing.T) {
	for tag, want := range map[string]string{
		"salt/job/1/new": "job", "salt/job/1/ret/web1": "return", "salt/job/1/prog/web1/0": "other", "salt/job": "other",
		"salt/auth": "auth", "salt/beacon/web1/load/": "beacon", "salt/made/up": "other", "beacon": "other", "": "other",
	} {
		if got := eventKinds[kindOf(tag)]; got != want {
			t.Errorf("%q is of the kind %s, want %s", tag, got, want)
		}
	}
}
