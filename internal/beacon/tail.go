package beacon

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// longestRecord is where a line without an end is cut.
const longestRecord = 1 << 20

// tail follows a growing file through rotation and truncation. What the file
// holds at the first read is skipped; a file that appears later is read whole.
type tail struct {
	path string
	// split finds the complete records at the start of the unread bytes.
	split   bufio.SplitFunc
	file    *os.File
	offset  int64
	started bool
	// head is the file's first bytes, which tell a file that was emptied and has grown again.
	head string
	// rotated is the file's predecessor, which its writer keeps until it is told of the rotation.
	rotated *tail
}

func (t *tail) close() {
	if t.file != nil {
		_ = t.file.Close()
		t.file = nil
	}
	if t.rotated != nil {
		t.rotated.close()
		t.rotated = nil
	}
}

// read passes on each new record.
func (t *tail) read(each func(record []byte)) error {
	skip := !t.started
	t.started = true
	if t.rotated != nil {
		if _, err := t.rotated.drain(each); err != nil || t.offset > 0 { // the writer has moved on
			t.rotated.close()
			t.rotated = nil
		}
	}
	current, statErr := os.Stat(t.path)
	if t.file != nil {
		open, err := t.drain(each)
		if err != nil || errors.Is(statErr, fs.ErrNotExist) || statErr == nil && os.SameFile(open, current) {
			return err
		}
		rotated := &tail{split: t.split, file: t.file, offset: t.offset, head: t.head}
		t.file = nil
		t.close()
		t.rotated = rotated
	}
	if statErr != nil {
		return statErr
	}
	if !current.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", t.path)
	}
	file, err := os.OpenFile(t.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.started = !skip // it exists, so what it holds by the time that it can be read is old
		return err
	}
	t.file, t.offset, t.head = file, 0, ""
	if skip {
		t.offset = current.Size()
	}
	_, err = t.drain(each)
	return err
}

func (t *tail) drain(each func([]byte)) (fs.FileInfo, error) {
	info, err := t.file.Stat()
	if err != nil {
		return nil, err
	}
	var start [128]byte
	size, _ := t.file.ReadAt(start[:], 0) // a short file is no error, and the scanner reports any other
	if info.Size() < t.offset || size < len(t.head) || string(start[:len(t.head)]) != t.head {
		t.offset = 0
	}
	if t.head = string(start[:size]); info.Size() == t.offset {
		return info, nil
	}
	records := bufio.NewScanner(io.NewSectionReader(t.file, t.offset, info.Size()-t.offset))
	records.Buffer(nil, longestRecord)
	records.Split(func(data []byte, _ bool) (int, []byte, error) {
		used, record, err := t.split(data, len(data) >= longestRecord)
		t.offset += int64(used)
		return used, record, err
	})
	for records.Scan() {
		each(records.Bytes())
	}
	return info, records.Err()
}
