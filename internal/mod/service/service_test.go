package service

import (
	"os"
	"path/filepath"
	"testing"

	"brine/internal/fn"
	"brine/internal/host/initsys"
	"brine/internal/state"
)

const script = `#!/bin/sh
case $1 in
start|restart) touch "$0.up" ;;
stop) rm -f "$0.up" ;;
status) test -e "$0.up" ;;
*) exit 2 ;;
esac
`

func TestStatesOverAnInitScript(t *testing.T) {
	etc := t.TempDir()
	if err := os.Mkdir(filepath.Join(etc, "init.d"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(etc, "init.d", "tea"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	m, ctx, tea := New(initsys.SysV{Etc: etc}, nil), t.Context(), stateArgs{Name: "tea"}
	expect := func(forecast, comment string, failed bool) func(state.Plan, error) {
		return func(plan state.Plan, err error) {
			t.Helper()
			done, applyErr := carryOut(ctx, plan)
			if err != nil || applyErr != nil || plan.Comment != forecast || done.Comment != comment || done.Failed != failed {
				t.Errorf("got %q then %+v: %v, %v", plan.Comment, done, err, applyErr)
			}
		}
	}
	expect("Service tea is set to start", "Started service tea", false)(m.running(ctx, fn.Call{}, tea))
	expect("The service tea is already running", "The service tea is already running", false)(m.running(ctx, fn.Call{}, tea))
	expect("Service is set to be restarted", "Service restarted", false)(m.refreshed(ctx, fn.Call{}, tea))
	expect("Service is set to be reloaded", "Failed to reload the service", true)(m.refreshed(ctx, fn.Call{}, stateArgs{Name: "tea", Reload: true}))
	expect("Service tea is set to be killed", "Service tea was killed", false)(m.dead(ctx, fn.Call{}, tea))
	expect("Service x not present; if created in this state run, it would have been stopped", "The named service x is not available", false)(
		m.dead(ctx, fn.Call{}, stateArgs{Name: "x"}))
}
