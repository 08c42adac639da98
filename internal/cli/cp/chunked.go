package cp

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"brine/internal/client"
	"brine/internal/value"
)

// item is a file or an empty directory, with its path on the minions.
type item struct {
	source, dest string
	info         fs.FileInfo
}

// walk lists what is at or below source, following links. Above holds the directories that lead there.
func walk(source, dest string, above []fs.FileInfo) ([]item, error) {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []item{{source, dest, info}}, nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a file nor a directory", source)
	case slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return nil, fmt.Errorf("%s links to a directory that contains it", source)
	}
	entries, err := os.ReadDir(source)
	if len(entries) == 0 {
		return []item{{source, dest, info}}, err
	}
	var items []item
	for _, entry := range entries {
		below, err := walk(filepath.Join(source, entry.Name()), path.Join(dest, entry.Name()), append(above, info))
		if err != nil {
			return nil, err
		}
		items = append(items, below...)
	}
	return items, nil
}

func (c *command) sendChunked(ctx context.Context, sources []string, dest string) error {
	var items []item
	for _, source := range sources {
		found, err := walk(source, path.Join(dest, filepath.Base(source)), nil)
		if err != nil {
			return err
		}
		items = append(items, found...)
	}
	if only := &items[0]; len(items) == 1 && only.source == sources[0] && !only.info.IsDir() && !strings.HasSuffix(dest, "/") {
		only.dest = dest
	}
	t := transfer{command: c, audience: c.request.Target, silent: map[string]bool{}}
	for _, it := range items {
		if err := t.send(ctx, it); err != nil {
			return err
		}
		// From here on the audience is fixed, less those who would cost a timeout for each file.
		answering := slices.DeleteFunc(c.results.Keys().Strings(), func(id string) bool { return t.silent[id] })
		if len(answering) == 0 {
			break
		}
		t.audience = listOf(answering)
	}
	return nil
}

func listOf(ids []string) client.Target {
	return client.Target{Tgt: value.ListFrom(ids), TgtType: "list"}
}

type transfer struct {
	*command
	audience   client.Target
	silent     map[string]bool
	compressor *gzip.Writer
}

func (t *transfer) send(ctx context.Context, it item) error {
	if it.info.IsDir() {
		_, err := t.deliver(ctx, t.audience, value.DictOf("dest", it.dest, "chunk", nil))
		return err
	}
	file, err := os.Open(it.source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	mode := int64(it.info.Sys().(*syscall.Stat_t).Mode & 0o7777)
	buffer := make([]byte, min(int64(max(t.SaltCPChunkSize, 1024)), it.info.Size()+1))
	for audience, first := t.audience, true; ; first = false {
		n, err := io.ReadFull(file, buffer)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		chunk, err := t.encode(buffer[:n])
		if err != nil {
			return err
		}
		took, err := t.deliver(ctx, audience,
			value.DictOf("dest", it.dest, "chunk", chunk, "append", !first, "compressed", !t.noCompression, "mode", mode))
		if err != nil || len(took) == 0 || n < len(buffer) {
			return err
		}
		audience = listOf(took) // a minion that missed a piece must get no later one
	}
}

func (t *transfer) encode(data []byte) (string, error) {
	if t.noCompression {
		return base64.StdEncoding.EncodeToString(data), nil
	}
	if t.compressor == nil {
		t.compressor, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
	}
	var packed bytes.Buffer
	t.compressor.Reset(&packed)
	_, err := t.compressor.Write(data)
	err = errors.Join(err, t.compressor.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

// deliver sends one piece, records the answers, and returns the minions that took it.
func (t *transfer) deliver(ctx context.Context, audience client.Target, piece *value.Dict) (took []string, err error) {
	err = t.call(ctx, audience, "cp.recv_chunked", piece, func(ret client.Return) {
		if !t.results.Has(ret.ID) {
			t.results.Set(ret.ID, value.NewDict(1))
		}
		t.results.Dict(ret.ID).Set(piece.Get("dest"), ret.Value)
		t.silent[ret.ID] = ret.Silent
		if ret.Value == true {
			took = append(took, ret.ID)
		} else {
			t.failed = true
		}
	})
	return took, err
}
