// Package site runs a site's own code: the executables in _modules, _grains and
// _beacons on the file server, which speak JSON on standard input and output.
package site

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"brine/internal/beacon"
	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/value"
)

// The kinds of program. Each lives in the directory of its name with _ in front.
const (
	Modules = "modules"
	Grains  = "grains"
	Beacons = "beacons"
)

// Runs reports whether a kind of custom module can be a program.
func Runs(kind string) bool { return kind == Modules || kind == Grains || kind == Beacons }

// IsPython reports whether Salt would load a file as a custom module.
func IsPython(file string) bool {
	return slices.Contains([]string{".py", ".pyx", ".so", ".zip"}, path.Ext(file))
}

// Identify returns the kind and name of the program that a served path would be, given the execute bit.
func Identify(file string) (kind, name string, ok bool) {
	dir, base := path.Split(file)
	kind, custom := strings.CutPrefix(strings.TrimSuffix(dir, "/"), "_")
	name = strings.TrimSuffix(base, path.Ext(base))
	leftover := strings.HasSuffix(base, "~") || slices.Contains([]string{".pyc", ".bak", ".orig", ".swp"}, path.Ext(base))
	return kind, name, custom && Runs(kind) && isName(name) && !IsPython(file) && !leftover
}

func isName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789_-") == ""
}

// program is one synced executable.
type program struct {
	Kind string `salt:"kind"`
	Name string `salt:"name"`
	// File is its name on the file server, and Sum the hash of its content.
	File string `salt:"file"`
	Sum  string `salt:"sum"`
	// Functions maps each function of a module to its description.
	Functions bind.Map[string] `salt:"functions"`
}

func (p program) String() string { return "_" + p.Kind + "/" + p.File }

func (p program) same(other program) bool {
	return p.Kind == other.Kind && p.File == other.File && p.Sum == other.Sum
}

// index lists the synced programs. Replacing it is what puts a sync in force.
type index struct {
	Version  int       `salt:"version"`
	Programs []program `salt:"programs"`
}

const indexVersion = 1

// Options describe a Store.
type Options struct {
	// ID is the minion's.
	ID string
	// Dir holds the programs. It is not Salt's extmods, which Python's own sync cleans.
	Dir   string
	Files *fileserver.Client
	Log   *slog.Logger
	// Funcs takes the modules' functions, as far as Allows lets it.
	Funcs  *fn.Registry
	Allows func(function string) bool
	// Timeout bounds one call of a module's function.
	Timeout time.Duration
}

// Store is a minion's programs. It is safe for concurrent use.
type Store struct {
	Options

	mu         sync.Mutex
	loaded     []program
	registered []string
	supervisor *beacon.Supervisor
	// builtin are the supervisor's own kinds of beacon.
	builtin []string
	// lastGrains has each grains program's last good answer, by name.
	lastGrains sync.Map
}

func (s *Store) indexPath() string { return filepath.Join(s.Dir, "index.json") }

// path differs for each content, so that a sync never rewrites a running program.
func (s *Store) path(p program) string { return filepath.Join(s.Dir, p.Sum, p.File) }

func (s *Store) read() ([]program, error) {
	text, err := os.ReadFile(s.indexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var parsed any
	if err == nil {
		parsed, err = codec.LoadJSON(string(text))
	}
	var listed index
	if err == nil {
		err = bind.Into(parsed, &listed)
	}
	if err == nil && listed.Version != indexVersion {
		err = fmt.Errorf("its version is %d, not %d", listed.Version, indexVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.indexPath(), err)
	}
	return listed.Programs, nil
}

// Load puts in force what the last sync left, whichever process made it.
func (s *Store) Load() {
	s.mu.Lock()
	defer s.mu.Unlock()
	programs, err := s.read()
	if err != nil {
		s.Log.Error("Site programs need saltutil.sync_all", "err", err)
		return
	}
	if slices.EqualFunc(programs, s.loaded, program.same) {
		return
	}
	before := s.loaded
	s.loaded = programs
	s.registerFunctions()
	s.registerBeacons(before)
}

// Names returns the names of the programs in force, by kind.
func (s *Store) Names() *value.Dict {
	names := value.NewDict(0)
	for _, kind := range []string{Beacons, Grains, Modules} {
		for _, p := range s.programs(kind) {
			if !names.Has(kind) {
				names.Set(kind, value.ListOf())
			}
			names.List(kind).Append(p.Name)
		}
	}
	return names
}

func (s *Store) programs(kind string) []program {
	s.mu.Lock()
	defer s.mu.Unlock()
	return ofKind(s.loaded, kind)
}

func ofKind(programs []program, kind string) []program {
	return slices.DeleteFunc(slices.Clone(programs), func(p program) bool { return p.Kind != kind })
}
