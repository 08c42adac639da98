package initsys

import "testing"

func TestOnlyAnAccidentOrAFinishedStopIsDown(t *testing.T) {
	for u, want := range map[unit]Status{
		{activeState: "active"}: Up, {activeState: "reloading", hasJob: true}: Up,
		{activeState: "deactivating", hasJob: true}: Changing, {activeState: "inactive", hasJob: true}: Changing,
		{activeState: "deactivating"}: Down, {activeState: "failed"}: Down,
	} {
		if got := u.status(); got != want {
			t.Errorf("%+v: got %v, want %v", u, got, want)
		}
	}
}

func TestNamesCannotBeOptionsPathsOrPatterns(t *testing.T) {
	for _, name := range []string{"--all", "../../bin/sh", "*", ""} {
		for _, manager := range []Manager{&Systemd{}, SysV{Etc: t.TempDir()}} {
			if _, err := manager.Available(t.Context(), name); err == nil {
				t.Errorf("%T took %q", manager, name)
			}
		}
	}
}
