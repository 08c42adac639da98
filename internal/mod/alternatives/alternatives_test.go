package alternatives

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"brine/internal/fn"
	"brine/internal/host/run"
)

func TestFunctions(t *testing.T) {
	tool, dir := run.Which("update-alternatives"), t.TempDir()
	if _, err := os.Stat("/var/lib/dpkg"); tool == "" || err != nil {
		t.Skip("needs Debian's update-alternatives")
	}
	// The wrapper keeps the tool away from the machine's own links.
	wrapper := fmt.Sprintf("#!/bin/sh\nmkdir -p %[2]s/alt %[2]s/admin\nexec %[1]s --altdir %[2]s/alt --admindir %[2]s/admin --log %[2]s/log \"$@\"\n", tool, dir)
	for name, text := range map[string]string{"update-alternatives": wrapper, "cat 2": ""} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	funcs := New().Funcs()
	for _, step := range []struct {
		name, want string
		code       int
		args       []any
	}{
		{"display", "update-alternatives: error: no alternatives for pet", 0, []any{"pet"}},
		{"auto", "update-alternatives: error: no alternatives for pet", 2, []any{"pet"}},
		{"install", "update-alternatives: using ", 0, []any{"pet", dir + "/pet", dir + "/cat 2", int64(-5)}},
		{"check_exists", "true", 0, []any{"pet", dir + "/cat 2"}},
		{"check_exists", "false", 0, []any{"pet", dir + "/cat"}},
		{"set", "update-alternatives: error: alternative ", 2, []any{"pet", dir + "/cat"}},
	} {
		f := funcs[slices.IndexFunc(funcs, func(f fn.Func) bool { return f.Name == "alternatives."+step.name })]
		got, err := f.Call(t.Context(), fn.Call{}, step.args, nil)
		if err != nil || !strings.HasPrefix(fmt.Sprint(got.Value), step.want) || got.Retcode != step.code {
			t.Errorf("%s %v: got %+v, %v", step.name, step.args, got, err)
		}
	}
}
