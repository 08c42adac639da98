package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// ReadLines gives a text file's lines without their endings or a byte order mark. A missing file has none.
func ReadLines(path string) (lines []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, nil
}

// WriteLines replaces the file at path with lines, each ended by a newline.
func WriteLines(path string, lines []string, opts Options) error {
	var text []byte
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return Write(path, text, opts)
}
