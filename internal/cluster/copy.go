package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"brine/internal/host/atomicfile"
)

// A master that the log cannot bring up to date asks any member for a copy of
// its store. The answer is a subject, at which it then asks for each part by its offset.
const copySubject = "copy"

// draftSuffix follows the store's name in those of its copies. It is not one that people choose for a backup.
const draftSuffix = ".cluster-draft-"

var errCopying = errors.New("the copy is still being made")

func (m *Member) offerCopy(request *nats.Msg) {
	parts, err := m.stream.conn.SubscribeSync(m.stream.conn.NewInbox())
	if err != nil {
		respond(request, nil, err)
		return
	}
	respond(request, []byte(parts.Subject), nil)
	go func() {
		defer func() { _ = parts.Unsubscribe() }() // the connection may have closed
		if err := m.serveCopy(parts); err != nil && m.life.Err() == nil {
			m.opts.Log.Error("Could not give another master a copy of the store", "err", err)
		}
	}()
}

func (m *Member) serveCopy(parts *nats.Subscription) error {
	making, made := context.WithCancel(m.life)
	go func() {
		for {
			request, err := parts.NextMsgWithContext(making)
			if err != nil {
				return
			}
			respond(request, nil, errCopying)
		}
	}()
	file, err := m.makeCopy()
	if made(); err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for part := make([]byte, m.stream.partSize()); ; {
		request, err := parts.NextMsg(patience)
		if err != nil {
			return err
		}
		offset, _ := strconv.ParseInt(string(request.Data), 10, 64)
		size, err := file.ReadAt(part, offset)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		if respond(request, part[:size], err); size == 0 {
			return err
		}
	}
}

// removeCopies clears what a master leaves if it dies while it makes or takes a copy.
func removeCopies(store string) error {
	entries, err := os.ReadDir(filepath.Dir(store))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(store)+draftSuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(store), entry.Name())))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// makeCopy returns a file without a name.
func (m *Member) makeCopy() (*os.File, error) {
	path := m.opts.Store.Path + draftSuffix + rand.Text()
	if err := m.Store.Backup(m.life, path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return file, errors.Join(err, os.Remove(path))
}

// replaceStore puts a copy in the place of the store.
func (m *Member) replaceStore(ctx context.Context) error {
	path := m.opts.Store.Path
	draft, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(m.download(ctx, draft), draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	err, m.Store = m.Store.Close(), nil
	if err != nil {
		return err
	}
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := errors.Join(os.Rename(draft.Name(), path), atomicfile.SyncDir(filepath.Dir(path))); err != nil {
		return err
	}
	m.opts.Log.Info("Copied the store of another master")
	return m.openStore()
}

func (m *Member) download(ctx context.Context, to io.Writer) error {
	asking, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	subject, err := m.request(asking, m.opts.subject(copySubject), nil)
	if errors.Is(err, nats.ErrNoResponders) {
		return errors.New("no other master is up")
	}
	for offset := 0; err == nil; {
		var part []byte
		err = m.stream.persist(ctx, func(ctx context.Context) (err error) {
			part, err = m.request(ctx, string(subject), strconv.AppendInt(nil, int64(offset), 10))
			return err
		})
		switch {
		case err != nil && err.Error() == errCopying.Error():
			err = nil
		case err == nil && len(part) == 0:
			return nil
		case err == nil:
			_, err = to.Write(part)
			offset += len(part)
		}
	}
	return err
}
