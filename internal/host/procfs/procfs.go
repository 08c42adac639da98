// Package procfs reads the small text files in which Linux describes itself.
package procfs

import (
	"fmt"
	"io/fs"
	"iter"
	"math"
	"os"
	"strconv"
	"strings"
)

// Root is a directory that stands for /. The zero value is the real one.
type Root string

// Path returns where an absolute path lies under the root.
func (r Root) Path(path string) string { return string(r) + path }

// Lookup returns a file's text without the white space around it, and whether it could be read.
func (r Root) Lookup(path string) (string, bool) {
	data, err := os.ReadFile(r.Path(path))
	return strings.TrimSpace(string(data)), err == nil
}

// Text is Lookup for a file whose absence means the same as its being empty.
func (r Root) Text(path string) string {
	text, _ := r.Lookup(path)
	return text
}

// Exists reports whether there is a file or directory at path.
func (r Root) Exists(path string) bool {
	_, err := os.Stat(r.Path(path))
	return err == nil
}

// Glob returns the absolute paths that match pattern.
func (r Root) Glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(r.Path("/")), pattern[1:])
	for i, match := range matches {
		matches[i] = "/" + match
	}
	return matches
}

// Pairs yields the trimmed key and value of each line that holds the separator.
func Pairs(text, separator string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(text) {
			key, val, ok := strings.Cut(line, separator)
			if ok && !yield(strings.TrimSpace(key), strings.TrimSpace(val)) {
				return
			}
		}
	}
}

// Rows yields the fields of each line that has at least the given number.
func Rows(text string, minFields int) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(text) {
			if fields := strings.Fields(line); len(fields) >= minFields && !yield(fields) {
				return
			}
		}
	}
}

// Int reads the number that text starts with, as in "2048 kB", or gives 0.
func Int(text string) int64 {
	digits, _, _ := strings.Cut(text, " ")
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// Percent is part's share of whole, to one decimal as psutil gives it.
func Percent[N uint64 | int64 | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(1000*float64(part)/float64(whole)) / 10
}

// LoadAverages returns the load over the last 1, 5 and 15 minutes.
func LoadAverages() (averages [3]float64, err error) {
	data, err := os.ReadFile("/proc/loadavg")
	if err == nil {
		_, err = fmt.Sscan(string(data), &averages[0], &averages[1], &averages[2])
	}
	return averages, err
}
