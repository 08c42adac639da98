package fileserver

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"
)

// Sum is a file's digest in hexadecimal, with the name of its algorithm.
type Sum struct {
	Hex  string `salt:"hsum"`
	Type string `salt:"hash_type"`
}

// NewHash returns the algorithm that Python's hashlib knows by name.
func NewHash(name string) (hash.Hash, error) {
	switch name {
	case "md5":
		return md5.New(), nil
	case "sha1":
		return sha1.New(), nil
	case "sha224":
		return sha256.New224(), nil
	case "sha256":
		return sha256.New(), nil
	case "sha384":
		return sha512.New384(), nil
	case "sha512":
		return sha512.New(), nil
	case "sha3_224":
		return sha3.New224(), nil
	case "sha3_256":
		return sha3.New256(), nil
	case "sha3_384":
		return sha3.New384(), nil
	case "sha3_512":
		return sha3.New512(), nil
	}
	return nil, fmt.Errorf("Invalid hash type: %s", name)
}

// HashTypeOf names the algorithm whose digests are as long as hexDigest, or returns "".
func HashTypeOf(hexDigest string) string {
	return map[int]string{32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}[len(hexDigest)]
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// HashReader digests all that r yields.
func HashReader(r io.Reader, hashType string) (Sum, error) {
	h, err := NewHash(hashType)
	if err != nil {
		return Sum{}, err
	}
	buf := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buf)
	// Hiding a file's WriteTo keeps io from allocating a buffer for each one.
	if _, err := io.CopyBuffer(h, struct{ io.Reader }{r}, buf[:]); err != nil {
		return Sum{}, err
	}
	return Sum{Hex: hex.EncodeToString(h.Sum(nil)), Type: hashType}, nil
}

// HashFile digests a local file.
func HashFile(path, hashType string) (Sum, error) {
	file, err := os.Open(path)
	if err != nil {
		return Sum{}, err
	}
	defer file.Close()
	return HashReader(file, hashType)
}

// version changes whenever a file's content does: nobody can set ctime back.
type version struct {
	device, inode uint64
	size          int64
	mtime, ctime  syscall.Timespec
}

func versionOf(info fs.FileInfo) version {
	st := info.Sys().(*syscall.Stat_t)
	return version{device: st.Dev, inode: st.Ino, size: st.Size, mtime: st.Mtim, ctime: st.Ctim}
}

// settled reports whether the next write is sure to get another ctime. File
// times advance in ticks, which are whole seconds on some file systems.
func (v version) settled() bool {
	tick := 50 * time.Millisecond
	if v.ctime.Nsec == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(v.ctime.Unix())) > tick
}

const maxCachedSums = 1 << 16

// sumCache remembers the digests of files of at least minSize bytes.
type sumCache struct {
	minSize int64
	mu      sync.Mutex
	sums    map[string]knownSum // by path, so that an edit replaces its entry
}

type knownSum struct {
	Sum
	of version
}

func (c *sumCache) sum(path string, info fs.FileInfo, hashType string) (Sum, error) {
	v := versionOf(info)
	if info.Size() < c.minSize || !v.settled() {
		return HashFile(path, hashType)
	}
	c.mu.Lock()
	known := c.sums[path]
	c.mu.Unlock()
	if known.of == v && known.Type == hashType {
		return known.Sum, nil
	}
	sum, err := HashFile(path, hashType)
	if err != nil {
		return Sum{}, err
	}
	if after, err := os.Stat(path); err == nil && versionOf(after) == v {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.sums == nil || len(c.sums) >= maxCachedSums {
			c.sums = map[string]knownSum{}
		}
		c.sums[path] = knownSum{sum, v}
	}
	return sum, nil
}
