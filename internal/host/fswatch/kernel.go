package fswatch

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// kernelSource reads inotify itself, for the events that fsnotify does not offer.
type kernelSource struct {
	fd   int
	file *os.File

	mu      sync.Mutex
	paths   map[int]string
	watches map[string]int
}

func openKernelSource() (*kernelSource, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &kernelSource{fd: fd, file: os.NewFile(uintptr(fd), "inotify"), paths: map[int]string{}, watches: map[string]int{}}, nil
}

func (s *kernelSource) add(path string, mask uint32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	watch, err := unix.InotifyAddWatch(s.fd, path, mask|unix.IN_MASK_ADD)
	if err != nil {
		return err
	}
	if old, ok := s.watches[path]; ok && old != watch {
		s.drop(path)
	}
	delete(s.watches, s.paths[watch]) // a directory that has moved keeps its watch
	s.paths[watch], s.watches[path] = path, watch
	return nil
}

func (s *kernelSource) remove(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(path)
}

func (s *kernelSource) drop(path string) {
	if watch, ok := s.watches[path]; ok {
		_, _ = unix.InotifyRmWatch(s.fd, uint32(watch)) // the kernel drops the watch of a deleted path by itself
		delete(s.paths, watch)
		delete(s.watches, path)
	}
}

func (s *kernelSource) close() { _ = s.file.Close() }

func (s *kernelSource) pump(send func(notice)) error {
	buffer := make([]byte, 16<<10)
	for {
		size, err := s.file.Read(buffer)
		if errors.Is(err, os.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		for rest := buffer[:size]; len(rest) > 0; {
			word := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			end := unix.SizeofInotifyEvent + int(word(3))
			name := unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])
			s.mu.Lock()
			watched, known := s.paths[int(int32(word(0)))]
			s.mu.Unlock()
			if known || word(1)&unix.IN_Q_OVERFLOW != 0 {
				send(notice{path: filepath.Join(watched, name), mask: word(1), self: name == "", cookie: word(2)})
			}
			rest = rest[end:]
		}
	}
}
