package beacon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"brine/internal/state"
)

// await waits in real time until each text is in some event.
func (r *rig) await(texts ...string) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		r.mu.Lock()
		all := strings.Join(r.events, "\n")
		r.mu.Unlock()
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("want %q in:\n%s", texts, all)
		}
	}
}

// sees waits for the last of the events, and checks that no others came. Repeats count once.
func (r *rig) sees(want ...string) {
	r.t.Helper()
	r.await(want[len(want)-1])
	if got := slices.Compact(r.take()); !slices.Equal(got, want) {
		r.t.Fatalf("\n got %q\nwant %q", got, want)
	}
}

func change(watched, path, name string) string {
	return "inotify/" + watched + " {'path': '" + path + "', 'change': '" + name + "'}"
}

func TestInotifyTagsAndExcludes(t *testing.T) {
	dir := t.TempDir()
	r := start(t, "inotify: [files: {"+dir+": {mask: [create, close_write], auto_add: true, exclude: ['*.tmp', "+dir+"/skip, {'~$': {regex: true}}]}}]", Inotify())
	for _, name := range []string{"a.tmp", "skipped", "a~"} {
		appendTo(t, filepath.Join(dir, name), "x")
	}
	must(t, os.Mkdir(dir+"/new", 0o700))
	r.sees(change(dir, dir+"/new", "IN_CREATE|IN_ISDIR"))
	appendTo(t, dir+"/new/f", "x")
	r.sees(change(dir+"/new", dir+"/new/f", "IN_CREATE"), change(dir+"/new", dir+"/new/f", "IN_CLOSE_WRITE"))
}

func TestInotifyKnowsTheChangesOfAStateRun(t *testing.T) {
	for _, mask := range []string{"create", "create, moved_to"} {
		dir := t.TempDir()
		r := start(t, "inotify: [files: {"+dir+": {mask: ["+mask+"]}}, disable_during_state_run: true]", Inotify())
		for _, name := range []string{"a", "b", "c", "d"} {
			leave, err := r.gate.Enter(t.Context(), "state.apply", "1", state.Refuse)
			must(t, err)
			appendTo(t, dir+"/by-salt-"+name, "")
			leave()
			appendTo(t, dir+"/"+name, "")
			r.sees(change(dir, dir+"/"+name, "IN_CREATE"))
		}
	}
}

func TestInotifyBatchesAndCoalesces(t *testing.T) {
	dir := t.TempDir()
	r := start(t, "inotify: [files: {"+dir+": {mask: [close_write]}}, interval: 1, coalesce: true]", Inotify())
	for _, name := range []string{"a", "b", "a", "c"} {
		appendTo(t, dir+"/"+name, "x")
	}
	r.sees(change(dir, dir+"/a", "IN_CLOSE_WRITE"), change(dir, dir+"/b", "IN_CLOSE_WRITE"), change(dir, dir+"/c", "IN_CLOSE_WRITE"))
}

func TestWatchdog(t *testing.T) {
	dir := t.TempDir()
	r := start(t, "watchdog: [directories: {"+dir+": {mask: [create, move, delete]}}]", Watchdog())
	appendTo(t, dir+"/a", "x")
	must(t, os.Rename(dir+"/a", dir+"/b"))
	must(t, os.Remove(dir+"/b"))
	event := func(name, change string) string {
		return "watchdog/watchdog {'path': '" + dir + "/" + name + "', 'change': '" + change + "'}"
	}
	r.sees(event("a", "created"), event("a", "moved"), event("b", "deleted"))
}
