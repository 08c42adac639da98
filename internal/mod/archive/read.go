package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"brine/internal/host/run"
)

// source is an archive on this machine.
type source struct {
	path, format, password string
	// decompressor is a command line for a tar file whose compression is not built in.
	decompressor string
}

// visitor gets each member in turn. A zip's members come as tar headers without an owner.
type visitor func(member *tar.Header, content func() (io.Reader, error)) error

func guessFormat(url string) string {
	name, _, _ := strings.Cut(strings.ToLower(url), "?")
	for _, ending := range strings.Fields("tar tar.gz tgz tar.bz2 tbz2 tbz tar.xz txz tar.lzma tlz") {
		if strings.HasSuffix(name, "."+ending) {
			return "tar"
		}
	}
	if ending := name[strings.LastIndex(name, ".")+1:]; ending == "zip" || ending == "rar" {
		return ending
	}
	return ""
}

func (s source) each(ctx context.Context, visit visitor) error {
	checked := func(member *tar.Header, content func() (io.Reader, error)) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(member, content)
	}
	switch s.format {
	case "tar":
		return s.eachTar(ctx, checked)
	case "zip":
		return s.eachZip(checked)
	}
	return fmt.Errorf("Unsupported archive format '%s'", s.format)
}

func (s source) decompressed(ctx context.Context, file *os.File) (io.Reader, error) {
	buffered := bufio.NewReaderSize(file, 256<<10)
	magic, _ := buffered.Peek(6) // a short file fails as a tar
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("BZh")):
		return bzip2.NewReader(buffered), nil
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ")):
		return xz.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\x5d\x00\x00")):
		return lzma.NewReader(buffered)
	}
	if s.decompressor != "" {
		if _, err := tar.NewReader(buffered).Next(); err != nil {
			return s.piped(ctx)
		}
	}
	_, err := file.Seek(0, io.SeekStart) // so that a listing skips over the content
	return file, err
}

// piped streams the output of the decompressor, which ends with ctx.
func (s source) piped(ctx context.Context) (io.Reader, error) {
	argv, err := run.Split(s.decompressor)
	if err != nil {
		return nil, err
	}
	if len(argv) == 0 || run.Which(argv[0]) == "" {
		return nil, fmt.Errorf("'%s' is not a command", s.decompressor)
	}
	var complaint strings.Builder
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { reader.CloseWithError(ctx.Err()) })
	cmd := exec.CommandContext(ctx, run.Which(argv[0]), append(argv[1:], s.path)...)
	cmd.Stdout, cmd.Stderr = writer, &complaint
	go func() {
		err := cmd.Run()
		if err != nil {
			err = fmt.Errorf("%s: %w: %s", argv[0], err, strings.TrimSpace(complaint.String()))
		}
		writer.CloseWithError(err)
	}()
	return reader, nil
}

func (s source) eachTar(ctx context.Context, visit visitor) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stream, err := s.decompressed(ctx, file)
	for members := tar.NewReader(stream); err == nil; {
		var member *tar.Header
		if member, err = members.Next(); err == io.EOF {
			_, err = io.Copy(io.Discard, stream) // the compressor's checksum comes last
			if errors.Is(err, gzip.ErrHeader) {
				err = nil // padding or a signature, after a checksum that was right
			}
			break
		}
		if err == nil && member.Typeflag != tar.TypeXGlobalHeader {
			member.Name = strings.TrimRight(member.Name, "/")
			if err := visit(member, func() (io.Reader, error) { return members, nil }); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return fmt.Errorf("Unable to list contents of %s: %w", s.path, err)
	}
	return nil
}

var errNeedsPassword = errors.New("password required for extraction")

func (s source) eachZip(visit visitor) error {
	archive, err := zip.OpenReader(s.path)
	if err != nil {
		return fmt.Errorf("%s is not a ZIP file", s.path)
	}
	defer archive.Close()
	const bzip2Method = 12
	archive.RegisterDecompressor(bzip2Method, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	for _, file := range archive.File {
		member := &tar.Header{Name: file.Name, Typeflag: tar.TypeReg, Mode: int64(file.ExternalAttrs >> 16 & 0o7777), Uid: -1, Gid: -1}
		content := func() (io.Reader, error) { return s.openZipped(file) }
		if file.Flags&1 != 0 && s.password == "" {
			return errNeedsPassword
		}
		if strings.HasSuffix(file.Name, "/") {
			member.Typeflag = tar.TypeDir
		} else if file.Mode()&fs.ModeSymlink != 0 {
			reader, err := content()
			if err != nil {
				return err
			}
			target, err := io.ReadAll(io.LimitReader(reader, 4097))
			if member.Typeflag, member.Linkname = tar.TypeSymlink, string(target); err != nil {
				return err
			}
		}
		if err := visit(member, content); err != nil {
			return err
		}
	}
	return nil
}

func (s source) openZipped(file *zip.File) (io.Reader, error) {
	if file.Flags&1 == 0 {
		return file.Open()
	}
	raw, err := file.OpenRaw()
	if err != nil {
		return nil, err
	}
	var plain io.Reader = newZipCrypto(raw, s.password)
	_, err = io.CopyN(io.Discard, plain, 12)
	if file.Method == zip.Deflate {
		plain = flate.NewReader(plain)
	} else if file.Method != zip.Store {
		err = cmp.Or(err, errors.New("Brine does not support this kind of ZIP encryption"))
	}
	return &checkedReader{source: plain, want: file.CRC32}, err
}
