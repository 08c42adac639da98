package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"brine/internal/host/atomicfile"
)

// Backup writes a consistent copy to a new file while commits go on.
// SQLite neither syncs its copy nor removes half of one, so it gets its name only when it is whole.
func (j *Journal) Backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	dir := filepath.Dir(path)
	draft, err := os.CreateTemp(dir, filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	_, err = j.db.ExecContext(ctx, "VACUUM INTO ?", draft.Name())
	if err = errors.Join(explain(err), draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return errors.Join(os.Rename(draft.Name(), path), atomicfile.SyncDir(dir))
}

// dropForeignLog sets aside a log that lies beside a restored backup. SQLite would apply it, and so damage
// the backup. A backup's header says that it has never had a log, where that of a store in use says that it has.
func dropForeignLog(path string) error {
	const writeVersion, withoutLog = 18, 1
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	var version [1]byte
	_, _ = file.ReadAt(version[:], writeVersion) // SQLite judges a file without a header
	if err := file.Close(); err != nil || version[0] != withoutLog {
		return err
	}
	if err := os.Rename(path+"-wal", path+"-wal.before-restore"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
