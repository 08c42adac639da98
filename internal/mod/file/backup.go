package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/value"
)

// backupStamp is the suffix of a backup's name, but that Salt has "_" for the dot.
const backupStamp = "Mon_Jan_02_15:04:05.000000_2006"

func (m *Module) backupPrefix(path string) string {
	return filepath.Join(m.files.Options().CacheDir, "file_backup", filepath.Clean("/"+path)) + "_"
}

// backUp keeps a copy of a file in the cache directory.
func (m *Module) backUp(path string) error {
	backup := m.backupPrefix(RealPath(path)) + strings.Replace(time.Now().Format(backupStamp), ".", "_", 1)
	if err := os.MkdirAll(filepath.Dir(backup), 0o700); err != nil {
		return err
	}
	return duplicate(path, backup)
}

const accessACL, maxACL = "system.posix_acl_access", 64 << 10

// duplicate copies a file with its owner, mode and ACL, replacing whatever is at the destination.
func duplicate(from, to string) error {
	st, err := stat(from, true)
	if err != nil {
		return err
	}
	p := sameOwner(st).with(modeOf(st.Mode))
	if groups, _ := os.Getgroups(); slices.Contains(groups, int(st.Gid)) {
		p.gid = int(st.Gid)
	}
	acl := make([]byte, maxACL)
	size, noACL := unix.Getxattr(from, accessACL, acl)
	if noACL != nil {
		return putOver(to, from, p)
	}
	// The group's bits are the ACL's mask. Without the ACL they would let the whole group in.
	if err := putOver(to, from, p.with(modeOf(st.Mode&^0o070))); err != nil {
		return err
	}
	if err := unix.Lsetxattr(to, accessACL, acl[:size], 0); !errors.Is(err, errors.ErrUnsupported) {
		return OSError(err, to)
	}
	return nil
}

type backup struct {
	Time     string
	Size     int64
	Location string
	at       time.Time
}

// backups lists a file's backups, newest first.
func (m *Module) backups(path string) (found []backup) {
	dir, prefix := filepath.Split(m.backupPrefix(RealPath(path)))
	listed, _ := os.ReadDir(dir) // no directory, no backups
	for _, entry := range listed {
		stamp, ok := strings.CutPrefix(entry.Name(), prefix)
		dot := strings.IndexByte(backupStamp, '.')
		if !ok || len(stamp) != len(backupStamp) {
			continue
		}
		at, err := time.Parse(backupStamp, stamp[:dot]+"."+stamp[dot+1:])
		if info, statErr := entry.Info(); err == nil && statErr == nil {
			found = append(found, backup{at.Format("Mon Jan 02 2006 15:04:05.000000"), info.Size(), dir + entry.Name(), at})
		}
	}
	slices.SortFunc(found, func(a, b backup) int { return b.at.Compare(a.at) })
	return found
}

type listBackupsArgs struct {
	Path  string `salt:"path,required"`
	Limit int    `salt:"limit" doc:"How many of the newest to list."`
}

func (m *Module) listBackups(ctx context.Context, _ fn.Call, a listBackupsArgs) (*value.Dict, error) {
	listed := value.NewDict(0)
	for id, b := range m.backups(expand(ctx, a.Path)) {
		if a.Limit <= 0 || id < a.Limit {
			listed.Set(id, value.DictOf("Backup Time", b.Time, "Size", b.Size, "Location", b.Location))
		}
	}
	return listed, nil
}

type backupArgs struct {
	Path string `salt:"path,required"`
	ID   string `salt:"backup_id,required" doc:"The backup's number in file.list_backups."`
}

type verdict struct {
	Result  bool   `salt:"result"`
	Comment string `salt:"comment"`
}

func (m *Module) withBackup(path, id string, use func(location string) (string, error)) verdict {
	index, err := strconv.Atoi(id)
	all := m.backups(path)
	if err != nil {
		return verdict{Comment: fmt.Sprintf("Invalid backup_id '%s'", id)}
	} else if index < 0 || index >= len(all) {
		return verdict{Comment: fmt.Sprintf("backup_id '%s' does not exist for %s", id, path)}
	}
	comment, err := use(all[index].Location)
	if err != nil {
		return verdict{Comment: err.Error()}
	}
	return verdict{Result: true, Comment: comment}
}

func (m *Module) restoreBackup(ctx context.Context, _ fn.Call, a backupArgs) (verdict, error) {
	path := expand(ctx, a.Path)
	return m.withBackup(path, a.ID, func(location string) (_ string, err error) {
		if !Exists(path) {
			err = duplicate(location, path)
		} else if err = m.backUp(path); err == nil {
			_, err = put(path, fileContent(location), atomicfile.Options{})
		}
		if err != nil {
			return "", fmt.Errorf("Unable to restore %s to %s: %w", location, path, err)
		}
		return fmt.Sprintf("Successfully restored %s to %s", location, path), nil
	}), nil
}

func (m *Module) deleteBackup(ctx context.Context, _ fn.Call, a backupArgs) (verdict, error) {
	return m.withBackup(expand(ctx, a.Path), a.ID, func(location string) (string, error) {
		if err := os.Remove(location); err != nil {
			return "", fmt.Errorf("Unable to remove %s: %w", location, OSError(err, location))
		}
		return "Successfully removed " + location, nil
	}), nil
}
