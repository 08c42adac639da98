package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func tarOf(t *testing.T, members []tar.Header) source {
	var data bytes.Buffer
	writer, path := tar.NewWriter(&data), filepath.Join(t.TempDir(), "a.tar")
	for _, member := range members {
		if err := writer.WriteHeader(&member); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(writer.Close(), os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return source{path: path, format: "tar"}
}

func TestEntriesStayInsideTheDestination(t *testing.T) {
	outside := t.TempDir()
	for name, members := range map[string][]tar.Header{
		"dots":          {{Name: "../x"}},
		"own link":      {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "l/x"}},
		"relative link": {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "l/x"}},
		"existing link": {{Name: "there/x"}},
	} {
		archive, dest := tarOf(t, members), filepath.Join(outside, "dest")
		if err := errors.Join(os.RemoveAll(dest), os.Mkdir(dest, 0o700), os.Symlink(outside, filepath.Join(dest, "there"))); err != nil {
			t.Fatal(err)
		}
		if l, err := archive.list(t.Context(), 0); err != nil || l.confine(dest) == nil {
			t.Errorf("%s: the listing passed (%v)", name, err)
		}
		if _, err := archive.unpack(t.Context(), dest, true, nil); err == nil {
			t.Errorf("%s: extracted", name)
		}
		if left, _ := os.ReadDir(outside); len(left) != 1 {
			t.Errorf("%s: wrote %v", name, left)
		}
	}
}

func TestCleanSparesTheDestinationOfAnArchiveOfDot(t *testing.T) {
	archive := tarOf(t, []tar.Header{{Name: "./", Typeflag: tar.TypeDir}, {Name: "./app/a"}, {Name: "./app/b"}, {Name: "./readme"}})
	l, err := archive.list(t.Context(), 0)
	if want := []string{"app/", "readme"}; err != nil || !slices.Equal(l.tops(), want) {
		t.Errorf("clean would remove %v (%v), want %v", l.tops(), err, want)
	}
}

func TestPipesAreExtracted(t *testing.T) {
	dest := t.TempDir()
	if _, err := tarOf(t, []tar.Header{{Name: "run/p", Typeflag: tar.TypeFifo, Mode: 0o640}}).unpack(t.Context(), dest, true, nil); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Lstat(filepath.Join(dest, "run/p")); err != nil || info.Mode() != os.ModeNamedPipe|0o640 {
		t.Errorf("got %v, %v", info, err)
	}
}
