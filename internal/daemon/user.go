package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"brine/internal/host/user"
)

// Become gives the daemon's files to its user and drops root. Someone who is
// not root stays who they are, so that the default of `user: root` needs no edit.
func Become(ctx context.Context, opts Options) error {
	if opts.User == "" || opts.User == "root" {
		return nil
	}
	account, err := user.Lookup(ctx, opts.User)
	if err != nil {
		return fmt.Errorf("the option user: %w", err)
	}
	if account.UID == os.Geteuid() {
		return nil
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("only root can start %s as the user %s", opts.Name, opts.User)
	}
	for _, dir := range append([]string{opts.LockDir}, opts.Dirs...) {
		if err := handOver(dir, account); err != nil {
			return err
		}
	}
	for _, path := range opts.Files {
		if err := handOverFile(path, account); err != nil {
			return err
		}
	}
	groups, err := account.GroupIDs(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(account.GID), syscall.Setuid(account.UID)); err != nil {
		return fmt.Errorf("becoming %s: %w", opts.User, err)
	}
	for _, variable := range account.Env() {
		name, text, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, text))
	}
	return err
}

// handOver changes the owner of a tree that is not the user's yet. One that is
// theirs is left alone: they could have planted links in it.
func handOver(dir string, account user.User) error {
	var stat syscall.Stat_t
	if err := syscall.Stat(dir, &stat); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || int(stat.Uid) == account.UID {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return root.Lchown(path, account.UID, account.GID)
	})
	return errors.Join(err, os.Chown(dir, account.UID, account.GID))
}

// handOverFile makes sure that the user can append to path. URLs and devices are skipped.
func handOverFile(path string, account user.User) error {
	if info, err := os.Lstat(path); !filepath.IsAbs(path) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o640)
	if err != nil {
		return err
	}
	return errors.Join(file.Chown(account.UID, account.GID), file.Close())
}
