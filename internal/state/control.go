package state

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/host/atomicfile"
	"brine/internal/host/clock"
	"brine/internal/value"
)

// Control holds a run before a state: for good, for a while, or until it is lifted.
type Control struct {
	Kill     bool          `salt:"kill,omitempty"`
	Duration time.Duration `salt:"duration,omitempty"`
}

// Controls are the pauses and soft kills of a machine's runs. They are files in
// Salt's own format, so that one process can steer another's run.
type Controls struct {
	dir string
}

const (
	// everyID stands for the next state, whichever it is.
	everyID = "__all__"
	// pausePoll is how often a paused run looks whether it may go on.
	pausePoll = 50 * time.Millisecond
)

// NewControls returns the controls of the machine that has this cachedir.
func NewControls(cacheDir string) Controls { return Controls{filepath.Join(cacheDir, "state_pause")} }

func isFileName(jid string) bool {
	return filepath.IsLocal(jid) && jid == filepath.Base(jid) && jid[0] != '.'
}

// Of returns a job's controls by state ID.
func (c Controls) Of(jid string) (controls map[string]Control) {
	if !isFileName(jid) {
		return nil
	}
	packed, err := os.ReadFile(filepath.Join(c.dir, jid))
	if err != nil {
		return nil
	}
	if v, err := codec.Unpack(packed); err != nil || bind.Into(v, &controls) != nil {
		return nil
	}
	return controls
}

// Jobs lists the jobs that have controls.
func (c Controls) Jobs() (jids []string) {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		jids = append(jids, entry.Name())
	}
	return jids
}

// Set puts a control before a state. An empty id means the next state.
func (c Controls) Set(jid, id string, control Control) error {
	controls := bind.Dict(c.Of(jid))
	controls.Set(cmp.Or(id, everyID), bind.From(control))
	return c.write(jid, controls)
}

// Lift removes the control before a state. An empty id lifts all of the job's.
func (c Controls) Lift(jid, id string) error {
	controls := bind.Dict(c.Of(jid))
	if controls.Delete(id); id == "" || controls.Len() == 0 {
		c.Clear(jid)
		return nil
	}
	return c.write(jid, controls)
}

// Clear forgets a job's controls.
func (c Controls) Clear(jid string) {
	if isFileName(jid) {
		_ = os.Remove(filepath.Join(c.dir, jid))
	}
}

func (c Controls) write(jid string, controls *value.Dict) error {
	if !isFileName(jid) {
		return fmt.Errorf("'%s' is not a job id", jid)
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(c.dir, jid), codec.Pack(controls), atomicfile.Options{})
}

// Admit waits out a pause before a state, and reports whether the run may go on.
func (c Controls) Admit(ctx context.Context, jid, id string) bool {
	for start := time.Now(); ; {
		controls := c.Of(jid)
		control, held := controls[id]
		if !held {
			control, held = controls[everyID]
		}
		switch {
		case control.Kill || controls[everyID].Kill:
			return false
		case !held || control.Duration > 0 && time.Since(start) >= control.Duration:
			return true
		case clock.Sleep(ctx, pausePoll) != nil:
			return false
		}
	}
}
