package journal

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"brine/internal/host/descriptors"
)

// explain says what to do about a damaged file, and makes a full disk an ENOSPC.
func explain(err error) error {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		if code := cause.Code() & 0xff; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
			return fmt.Errorf("the store is damaged: restore a backup, or move it away to begin empty: %w", err)
		}
		if cause.Code() == sqlite3.SQLITE_FULL || cause.Code() == sqlite3.SQLITE_IOERR_SHMSIZE {
			return fmt.Errorf("%w: %w", syscall.ENOSPC, err)
		}
	}
	return err
}

// awaitDescriptors reports whether a read that failed is worth repeating: it may have needed a new connection.
func awaitDescriptors() bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return descriptors.Await(ctx)
}
