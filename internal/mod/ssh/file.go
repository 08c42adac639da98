package ssh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"brine/internal/host/atomicfile"
	"brine/internal/host/run"
	"brine/internal/host/user"
)

// keyFile is a file of keys, and whose it is if anyone's.
type keyFile struct {
	path  string
	owner *user.User
}

// locate finds a file as sshd does: under the user's home, with %h, %u, %U and %% replaced.
func locate(ctx context.Context, owner, config string) (keyFile, error) {
	if owner == "" {
		if !filepath.IsAbs(config) {
			return keyFile{}, errors.New(`If not specifying a "user", specify an absolute "config".`)
		}
		return keyFile{path: config}, nil
	}
	account, err := user.Lookup(ctx, owner)
	if err != nil {
		return keyFile{}, err
	}
	path := strings.NewReplacer("%%", "%", "%h", account.Home, "%u", owner, "%U", strconv.Itoa(account.UID)).Replace(config)
	if !filepath.IsAbs(path) {
		path = filepath.Join(account.Home, path)
	}
	path, err = followLinks(filepath.Join("/", path), mostLinks)
	return keyFile{path: path, owner: &account}, err
}

// read gives nothing for a user that an earlier state has yet to create.
func read(ctx context.Context, owner, config string) ([]string, error) {
	f, err := locate(ctx, owner, config)
	if errors.Is(err, user.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	lines, _, err := f.read()
	return lines, err
}

// guarded reports whether root is at work among files that their owner may change meanwhile.
func (f keyFile) guarded() bool { return f.owner != nil && f.owner.UID != 0 && os.Geteuid() == 0 }

// at passes work a name that leads to path and to nothing else for as long as work runs.
func (f keyFile) at(path string, work func(name string) error) error {
	if f.guarded() {
		return pinned(path, work)
	}
	return work(path)
}

func (f keyFile) read() (lines []string, exists bool, err error) {
	err = f.at(f.path, func(name string) error {
		info, err := os.Stat(name)
		if err != nil {
			return err
		} else if !info.Mode().IsRegular() { // a pipe would never end
			return fmt.Errorf("%s is not a regular file", f.path)
		}
		lines, err = atomicfile.ReadLines(name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return lines, true, err
}

func (f keyFile) write(lines []string, opts atomicfile.Options) error {
	opts.NoFollow = f.guarded()
	return f.at(filepath.Dir(f.path), func(dir string) error {
		return atomicfile.WriteLines(filepath.Join(dir, filepath.Base(f.path)), lines, opts)
	})
}

// edit replaces a file's lines with what change makes of them.
func (m *Module) edit(ctx context.Context, owner, config string, change func([]string) []string) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	f, err := locate(ctx, owner, config)
	if err != nil {
		return err
	}
	lines, exists, err := f.read()
	if err != nil {
		return err
	} else if exists {
		return f.write(change(lines), atomicfile.Options{})
	}
	return f.create(ctx, change(lines))
}

func (f keyFile) create(ctx context.Context, lines []string) error {
	opts := atomicfile.Options{Mode: new(uint32(0o644))}
	if f.owner != nil {
		if opts.Mode = new(uint32(0o600)); os.Geteuid() == 0 {
			opts.UID, opts.GID = &f.owner.UID, &f.owner.GID
		}
	}
	err := f.makeDir(filepath.Dir(f.path))
	if err == nil {
		err = f.write(lines, opts)
	}
	if err == nil && run.Which("restorecon") != "" { // under SELinux, sshd reads only files of the right label
		_, err = run.Cmd{Argv: []string{"restorecon", filepath.Dir(f.path), f.path}}.Run(ctx)
	}
	return err
}

// makeDir gives the user the directories that are in the home or bear the user's name.
// Others, such as /etc/ssh/keys, may come to hold other users' keys too.
func (f keyFile) makeDir(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	own, mode := false, fs.FileMode(0o755)
	if f.owner != nil {
		home, _ := followLinks(filepath.Join("/", f.owner.Home), mostLinks) // if it is refused, the file is not in it
		if dir == home {
			return fmt.Errorf("the home directory %s does not exist", f.owner.Home)
		}
		if own = home != "" && strings.HasPrefix(dir, home+"/") || filepath.Base(dir) == f.owner.Name; own {
			mode = 0o700
		}
	}
	if err := f.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	return f.at(filepath.Dir(dir), func(parent string) error {
		name := filepath.Join(parent, filepath.Base(dir))
		if err := os.Mkdir(name, mode); err != nil || !own || os.Geteuid() != 0 {
			return err
		}
		return os.Lchown(name, f.owner.UID, f.owner.GID)
	})
}
