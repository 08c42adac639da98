package pki

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"brine/internal/host/atomicfile"
)

// State is where a minion's key stands. Its text is the directory's name, and
// the heading in salt-key's data.
type State string

// The states. A denied key coexists with another of the same id.
const (
	Accepted State = "minions"
	Pending  State = "minions_pre"
	Rejected State = "minions_rejected"
	Denied   State = "minions_denied"
)

// States returns every state, in salt-key's order.
func States() []State { return []State{Accepted, Pending, Rejected, Denied} }

// timestampGrain is how coarse a file system's modification times may be.
const timestampGrain = 2 * time.Second

// Dir is a master's pki_dir. The files are the truth: other programs may
// change them at any time. It is safe for concurrent use.
type Dir struct {
	// Changed, unless nil, is called after each Write, Move and Delete. Set it before the first.
	Changed func(id string)

	path string
	// unsynced, unless nil, collects the directories that a Batch has changed.
	unsynced map[string]bool

	mu       sync.Mutex
	listings map[State]listing
}

type listing struct {
	version Version
	ids     []string
}

// Version tells one content of a file from the next. It is zero for no file.
type Version struct {
	inode   uint64
	size    int64
	changed int64
}

// NewDir returns the key directory at path, without touching the disk.
func NewDir(path string) *Dir { return &Dir{path: path, listings: map[State]listing{}} }

// Path is the directory's path.
func (d *Dir) Path() string { return d.path }

// Create makes the directory of each state.
func (d *Dir) Create() error {
	for _, state := range States() {
		if err := os.MkdirAll(filepath.Join(d.path, string(state)), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// List returns the ids in a state, sorted. The slice is shared: do not change
// it. While the directory is unchanged a call costs one stat.
func (d *Dir) List(state State) ([]string, error) {
	path := filepath.Join(d.path, string(state))
	version := versionOf(path)
	d.mu.Lock()
	defer d.mu.Unlock()
	if cached, ok := d.listings[state]; ok && cached.version == version {
		return cached.ids, nil
	}
	settled := version.settled()
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ids := make([]string, 0, len(entries))
	for _, entry := range entries {
		if !entry.IsDir() && isFileName(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	if settled && version != (Version{}) {
		d.listings[state] = listing{version, slices.Clip(ids)}
	}
	return ids, nil
}

// Listing identifies the set of keys in a state. Until it is settled, a change may not show.
func (d *Dir) Listing(state State) (version Version, settled bool) {
	version = versionOf(filepath.Join(d.path, string(state)))
	return version, version != Version{} && version.settled()
}

// settled reports whether any later change is sure to give another version.
func (v Version) settled() bool {
	grain := timestampGrain
	if v.changed%int64(time.Second) != 0 {
		grain = 20 * time.Millisecond // two ticks of the kernel's coarse clock
	}
	return time.Since(time.Unix(0, v.changed)).Abs() > grain
}

// Version identifies the content of id's key file.
func (d *Dir) Version(state State, id string) Version {
	path, err := d.file(state, id)
	if err != nil {
		return Version{}
	}
	return versionOf(path)
}

func versionOf(path string) Version {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return Version{}
	}
	return Version{inode: stat.Ino, size: stat.Size, changed: stat.Ctim.Nano()}
}

// Has reports whether id has a key in this state.
func (d *Dir) Has(state State, id string) bool { return d.Version(state, id) != Version{} }

// Read returns the text of id's key. A missing key is fs.ErrNotExist.
func (d *Dir) Read(state State, id string) (string, error) {
	path, err := d.file(state, id)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

// Write stores a key for id.
func (d *Dir) Write(state State, id, text string) error {
	if err := CheckID(id); err != nil {
		return err
	}
	defer d.changed(id)
	return writeKey(filepath.Join(d.path, string(state), id), text, 0o644)
}

// Move takes id's key from one state to another: it accepts or rejects it.
// Taking a key out of Accepted should be followed by RequestRotation.
func (d *Dir) Move(id string, from, to State) error {
	source, err := d.file(from, id)
	if err != nil {
		return err
	}
	if to == Accepted {
		if err := CheckID(id); err != nil {
			return err
		}
	}
	dir := filepath.Join(d.path, string(to))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	defer d.changed(id)
	if err := os.Rename(source, filepath.Join(dir, id)); err != nil {
		return err
	}
	return d.sync(dir)
}

// Delete removes id's key from a state. A missing key is fs.ErrNotExist.
func (d *Dir) Delete(state State, id string) error {
	path, err := d.file(state, id)
	if err != nil {
		return err
	}
	defer d.changed(id)
	if err := os.Remove(path); err != nil {
		return err
	}
	return d.sync(filepath.Dir(path))
}

func (d *Dir) sync(dir string) error {
	if d.unsynced == nil {
		return atomicfile.SyncDir(dir)
	}
	d.unsynced[dir] = true
	return nil
}

// Batch lets change move and delete many keys, and then waits for the disk once.
func (d *Dir) Batch(change func(*Dir)) (err error) {
	batch := NewDir(d.path)
	batch.Changed, batch.unsynced = d.Changed, map[string]bool{}
	change(batch)
	for dir := range batch.unsynced {
		err = errors.Join(err, atomicfile.SyncDir(dir))
	}
	return err
}

func (d *Dir) changed(id string) {
	if d.Changed != nil {
		d.Changed(id)
	}
}

// Mirror makes id's file a copy of a key that is safe elsewhere, so it does not wait for the disk. Empty text removes it.
func (d *Dir) Mirror(state State, id, text string) error {
	path, err := d.file(state, id)
	if err != nil || !slices.Contains(States(), state) {
		return fmt.Errorf("%q in %q cannot be a key", id, state)
	}
	if text == "" {
		return os.RemoveAll(path)
	}
	draft := filepath.Join(d.path, ".mirror")
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (d *Dir) file(state State, id string) (string, error) {
	if !isFileName(id) {
		return "", fmt.Errorf("%w: %w", fs.ErrNotExist, CheckID(id))
	}
	return d.path + "/" + string(state) + "/" + id, nil
}

const rotationFile = ".dfn"

// RequestRotation asks the master, running or not, for a new broadcast key
// before its next publish. Salt 3008 wants its own id in the request.
func RequestRotation(cacheDir, masterID string) error {
	return writeKey(filepath.Join(cacheDir, rotationFile), masterID, 0o400)
}

// TakeRotationRequest reports whether a rotation was asked for, and clears the request.
func TakeRotationRequest(cacheDir string) bool {
	path := cacheDir + "/" + rotationFile
	return versionOf(path) != Version{} && os.Remove(path) == nil
}
