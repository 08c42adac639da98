package user

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"brine/internal/host/run"
)

const (
	// remoteTTL is how long getent's answers are reused.
	remoteTTL     = 5 * time.Second
	getentTimeout = time.Minute
)

type entry interface {
	key() (name string, id int)
}

// database is passwd or group. Every look-up stats the file, so an account
// made a moment ago is seen.
type database[T entry] struct {
	name, noun, path string
	parse            func(fields []string) (T, bool)

	mu   sync.Mutex
	last *snapshot[T]
}

// snapshot is one version of the file, and what getent said while it was current.
type snapshot[T entry] struct {
	file    fs.FileInfo
	entries []T
	names   map[string]T
	ids     map[int]T

	remote      map[string][]T
	remoteUntil time.Time
}

func (d *database[T]) current() (*snapshot[T], error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, err := os.Stat(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return &snapshot[T]{}, nil
	} else if err != nil {
		return nil, err
	}
	if s := d.last; s != nil && os.SameFile(file, s.file) && file.Size() == s.file.Size() && file.ModTime().Equal(s.file.ModTime()) {
		return s, nil
	}
	text, err := os.ReadFile(d.path)
	if err != nil {
		return nil, err
	}
	s := &snapshot[T]{file: file, entries: d.parseAll(string(text)), names: map[string]T{}, ids: map[int]T{}}
	for i := len(s.entries) - 1; i >= 0; i-- { // the first of two entries wins
		name, id := s.entries[i].key()
		s.names[name], s.ids[id] = s.entries[i], s.entries[i]
	}
	d.last = s
	return s, nil
}

func (d *database[T]) parseAll(text string) (entries []T) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || strings.ContainsAny(line[:1], "#+-") {
			continue
		}
		if e, ok := d.parse(strings.Split(line, ":")); ok {
			entries = append(entries, e)
		}
	}
	return entries
}

func (d *database[T]) local() ([]T, error) {
	s, err := d.current()
	if err != nil {
		return nil, err
	}
	return s.entries, nil
}

func (d *database[T]) all(ctx context.Context) ([]T, error) {
	text, err := getent(ctx, d.name)
	if err == nil && text == "" {
		return d.local()
	}
	return d.parseAll(text), err
}

func (d *database[T]) byName(ctx context.Context, name string) (found T, err error) {
	s, err := d.current()
	if err != nil {
		return found, err
	}
	if e, ok := s.names[name]; ok {
		return e, nil
	}
	// getent would read digits as an ID.
	if _, notNumber := strconv.Atoi(name); notNumber == nil || run.Operands(d.noun, name) != nil {
		return found, d.notFound(name)
	}
	return d.ask(ctx, s, name, false)
}

func (d *database[T]) byID(ctx context.Context, id int) (found T, err error) {
	s, err := d.current()
	if err != nil {
		return found, err
	}
	if e, ok := s.ids[id]; ok {
		return e, nil
	}
	if id < 0 {
		return found, d.notFound(strconv.Itoa(id))
	}
	return d.ask(ctx, s, strconv.Itoa(id), true)
}

// ask turns to NSS. A missing ID is remembered, since a tree of files may carry
// it; a missing name is not, since the next state may create it.
func (d *database[T]) ask(ctx context.Context, s *snapshot[T], key string, rememberMiss bool) (found T, err error) {
	d.mu.Lock()
	if time.Now().After(s.remoteUntil) {
		s.remote, s.remoteUntil = map[string][]T{}, time.Now().Add(remoteTTL)
	}
	answer, known := s.remote[key]
	d.mu.Unlock()
	if !known {
		text, err := getent(ctx, d.name, key)
		if err != nil {
			return found, err
		}
		if answer = d.parseAll(text); len(answer) > 0 || rememberMiss {
			d.mu.Lock()
			s.remote[key] = answer
			d.mu.Unlock()
		}
	}
	if len(answer) == 0 {
		return found, d.notFound(key)
	}
	return answer[0], nil
}

func (d *database[T]) notFound(key string) error {
	return fmt.Errorf("%s %s %w", d.noun, key, ErrNotFound)
}

// getent returns nothing for an unknown key, and on a system that has no getent.
func getent(ctx context.Context, args ...string) (string, error) {
	const unknownKey = 2
	text, err := run.Cmd{Argv: append([]string{"getent"}, args...), Timeout: getentTimeout}.Output(ctx)
	if exit, ok := errors.AsType[*run.ExitError](err); ok && exit.Result.Code == unknownKey || errors.Is(err, exec.ErrNotFound) {
		return "", nil
	}
	return text, err
}
