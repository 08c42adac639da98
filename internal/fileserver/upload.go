package fileserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/config"
	"brine/internal/value"
)

// CmdReceive is the command by which a minion uploads a part of a file.
const CmdReceive = "_file_recv"

type upload struct {
	Path []string `salt:"path,required"`
	Size int64    `salt:"size"`
	Loc  int64    `salt:"loc,required"`
	Data []byte   `salt:"data"`
}

// Receive stores a part of a file that the authenticated minion id pushes,
// below that minion's directory in the cache. On an error the answer is False.
func Receive(cfg *config.Common, id string, load *value.Dict) error {
	var part upload
	if err := bind.Into(load, &part); err != nil {
		return err
	}
	path, limit := filepath.Join(part.Path...), cfg.FileRecvMaxSize<<20
	switch {
	case !cfg.FileRecv:
		return errors.New("file_recv is off")
	case !filepath.IsLocal(id) || id == "." || strings.Contains(id, "/"):
		return errors.New("the minion's id cannot name a directory")
	case !filepath.IsLocal(path) || path == "." || slices.Contains(part.Path, ".."):
		return errors.New("the path leaves the minion's directory")
	case part.Loc < 0 || part.Size > limit || part.Loc > limit-int64(len(part.Data)):
		return fmt.Errorf("the file is over file_recv_max_size, %d MiB", cfg.FileRecvMaxSize)
	}
	home := filepath.Join(cfg.CacheDir, "minions", id, "files")
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	return part.store(root, path)
}

func (part upload) store(root *os.Root, path string) error {
	if err := root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE
	if part.Loc == 0 {
		flags |= os.O_TRUNC
	}
	file, err := root.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(part.Data, part.Loc); err == nil && part.Loc+int64(len(part.Data)) >= part.Size {
		err = file.Sync() // the minion may now delete its own copy
	}
	return cmp.Or(err, file.Close())
}

// ErrRefused is an upload that the master would not take.
var ErrRefused = errors.New("the master refused the file: check its file_recv and file_recv_max_size")

// Push uploads the file at path to the master, which keeps it under name.
func (c *Client) Push(ctx context.Context, path, name string) error {
	server, ok := c.server.(remote)
	if !ok {
		return errors.New("there is no master to push to")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	part := upload{Path: strings.Split(confined(name)[1:], "/"), Size: info.Size()}
	for buf := make([]byte, 1<<20); ; part.Loc += int64(len(part.Data)) {
		n, err := file.ReadAt(buf, part.Loc)
		if err != nil && err != io.EOF {
			return err
		}
		if part.Data = buf[:n]; n == 0 && part.Loc > 0 {
			return nil
		}
		taken, err := server.master.Request(ctx, CmdReceive, bind.Dict(part))
		if err == nil && !value.Truth(taken) {
			err = ErrRefused
		}
		if err != nil || n < len(buf) {
			return err
		}
	}
}
