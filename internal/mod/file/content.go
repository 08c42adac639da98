package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"brine/internal/fileserver"
)

const (
	// maxDiffSize is the largest file whose changes are shown line by line.
	maxDiffSize = 16 << 20
	// maxTextSize is the largest file that is edited, searched or returned whole.
	maxTextSize = 512 << 20
)

// content is what a file should hold: text in memory, or a file that is streamed.
type content struct {
	text string
	// locate gives the path of the file, fetching it if need be. It is nil for text.
	locate func() (string, error)
	// sum, when known, tells that a file is up to date without fetching anything.
	sum fileserver.Sum
	// size is that of the file that sum describes, or zero if unknown.
	size int64
}

func fileContent(path string) *content {
	return &content{locate: func() (string, error) { return path, nil }}
}

// open returns a reader of the content and its size.
func (c *content) open() (io.ReadCloser, int64, error) {
	if c.locate == nil {
		return io.NopCloser(strings.NewReader(c.text)), int64(len(c.text)), nil
	}
	path, err := c.locate()
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, OSError(err, path)
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// head returns at most limit bytes, and whether they are all.
func (c *content) head(limit int64) (text string, whole bool, err error) {
	if c.locate == nil {
		return c.text[:min(int64(len(c.text)), limit)], int64(len(c.text)) <= limit, nil
	}
	reader, size, err := c.open()
	if err != nil {
		return "", false, err
	}
	defer reader.Close()
	if size > limit {
		limit = min(limit, 512) // enough to tell text from binary
	}
	var buf strings.Builder
	buf.Grow(int(min(size, limit)))
	n, err := io.CopyBuffer(&buf, io.LimitReader(reader, limit+1), make([]byte, min(size+bytes.MinRead, 64<<10)))
	return buf.String(), n <= limit, err
}

// all returns content that is not too large to hold in memory.
func (c *content) all() (string, error) {
	text, whole, err := c.head(maxTextSize)
	if err == nil && !whole {
		return "", fmt.Errorf("the file is over the limit of %d MiB for one that is read whole", maxTextSize>>20)
	}
	return text, err
}

// ReadText returns all of a file that is not too large to hold in memory.
func ReadText(path string) (string, error) {
	text, err := fileContent(path).all()
	return text, OSError(err, path)
}

// heldBy reports whether the regular file at path, of the given size, already has this content.
func (c *content) heldBy(files *fileserver.Client, path string, size int64) (bool, error) {
	if c.sum.Hex != "" {
		if c.size > 0 && c.size != size {
			return false, nil
		}
		have, err := files.Hash(path, c.sum.Type)
		return have == c.sum, OSError(err, path)
	}
	want, wantSize, err := c.open()
	if err != nil {
		return false, err
	}
	defer want.Close()
	if wantSize != size && wantSize != 0 && size != 0 { // files of /proc claim to be empty
		return false, nil
	}
	have, err := os.Open(path)
	if err != nil {
		return false, OSError(err, path)
	}
	defer have.Close()
	return sameBytes(have, want, min(size+512, 256<<10))
}

func sameBytes(a, b io.Reader, chunk int64) (bool, error) {
	bufs := make([]byte, 2*chunk)
	read := func(r io.Reader, buf []byte) ([]byte, error) {
		n, err := io.ReadFull(r, buf)
		if err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF) {
			err = nil
		}
		return buf[:n], err
	}
	for {
		left, leftErr := read(a, bufs[:chunk])
		right, rightErr := read(b, bufs[chunk:])
		if err := cmp.Or(leftErr, rightErr); err != nil || !bytes.Equal(left, right) {
			return false, err
		}
		if int64(len(left)) < chunk {
			return true, nil
		}
	}
}

// describeChange is the diff of two contents that differ, or a line that stands for it.
func describeChange(before, after *content, from, to string) (string, error) {
	old, oldWhole, oldErr := before.head(maxDiffSize)
	fresh, freshWhole, err := after.head(maxDiffSize)
	if err = cmp.Or(err, oldErr); err != nil {
		return "", err
	}
	if change := binaryChange(old, fresh); change != "" {
		return change, nil
	}
	if !oldWhole || !freshWhole {
		return "Replace large file", nil
	}
	return strings.Join(diffLines(fileLines(old), fileLines(fresh), from, to), ""), nil
}
