package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
)

const (
	hashLengths = "md5 (32), sha1 (40), sha224 (56), sha256 (64), sha384 (96), sha512 (128)"
	hashTypes   = "sha512, sha384, sha256, sha224, sha1, md5"
	hashSchemes = "salt, file, http, https, ftp, swift, s3"
)

func isHex(text string) bool { return text != "" && strings.Trim(text, "0123456789abcdefABCDEF") == "" }

func invalidHash(hash string) error {
	return fmt.Errorf("Source hash %s format is invalid. The supported formats are: 1) a hash, 2) an expression in the format "+
		"<hash_type>=<hash>, or 3) either a path to a local file containing hashes, or a URI of a remote hash file. Supported "+
		"protocols for remote hash files are: %s. The hash may also not be of a valid length, the following are supported hash "+
		"types and lengths: %s.", fileserver.Redact(hash), hashSchemes, hashLengths)
}

// SourceSum works out what source_hash says of a picked source that is to become the file name.
func (m *Module) SourceSum(ctx context.Context, call fn.Call, name string, s Source) (fileserver.Sum, error) {
	scheme := fileserver.Scheme(s.Hash)
	if scheme == "" && !path.IsAbs(s.Hash) {
		return parseSum(s.Hash)
	}
	if scheme != "" && !slices.Contains(strings.Split(hashSchemes, ", "), scheme) {
		return fileserver.Sum{}, invalidHash(s.Hash)
	}
	s.UseETag = false
	located, err := m.files.Fetch(ctx, call, s.Hash, s.fetchOptions(call))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("Source hash file %s not found", fileserver.Redact(s.Hash))
	}
	if err != nil {
		return fileserver.Sum{}, err
	}
	text, err := ReadText(located)
	if err != nil {
		return fileserver.Sum{}, err
	}
	if sum := findSum(text, s.HashName, name, s.URL()); sum.Hex != "" {
		return sum, nil
	}
	return fileserver.Sum{}, invalidHash(s.Hash)
}

// KnownSum reads a hash that only spares a download, so that a malformed one is no error.
func KnownSum(hash string) fileserver.Sum {
	hash = strings.ToLower(hash[strings.LastIndex(hash, "=")+1:])
	return fileserver.Sum{Hex: hash, Type: fileserver.HashTypeOf(hash)}
}

// parseSum reads hex or type=hex.
func parseSum(text string) (fileserver.Sum, error) {
	kind, digest, typed := strings.Cut(text, "=")
	if !typed {
		digest = text
	}
	kind, digest = strings.TrimSpace(kind), strings.TrimSpace(digest)
	byLength := fileserver.HashTypeOf(digest)
	switch {
	case typed && !slices.Contains(strings.Split(hashTypes, ", "), kind):
		return fileserver.Sum{}, fmt.Errorf("Invalid hash type '%s'. Supported hash types are: %s. Either remove the hash type and "+
			"simply use '%s' as the source_hash, or change the hash type to a supported type.", kind, hashTypes, digest)
	case byLength == "" || !isHex(digest):
		return fileserver.Sum{}, invalidHash(text)
	case typed && kind != byLength:
		return fileserver.Sum{}, fmt.Errorf("Invalid length (%d) for hash type '%s'. Either remove the hash type and simply use '%s' "+
			"as the source_hash, or change the hash type to '%s'", len(digest), kind, digest, byLength)
	}
	return fileserver.Sum{Type: byLength, Hex: strings.ToLower(digest)}, nil
}

// findSum picks from a file of hashes the line that names hashName, or else
// the file, or else its source, or else the first.
func findSum(text, hashName, name, url string) fileserver.Sum {
	var best fileserver.Sum
	address, _, _ := strings.Cut(url, "?")
	rank := 4
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		sum := firstSum(line)
		if sum.Hex == "" {
			continue
		}
		matches := []bool{
			namesFile(line, hashName, hashName, " \t"),
			namesFile(line, name, basename(name), " \t/\\*"),
			namesFile(line, url, basename(address), " \t/\\*"),
			true,
		}
		if at := slices.Index(matches, true); at < rank {
			best, rank = sum, at
		}
	}
	return best
}

// namesFile knows "hash name", "name hash" and BSD's "SHA256 (name) = hash".
func namesFile(line, full, base, separators string) bool {
	if base == "" {
		return false
	}
	if before, ok := strings.CutSuffix(line, base); ok {
		return before != "" && strings.Contains(separators, before[len(before)-1:])
	}
	return strings.HasPrefix(line, full+" ") || strings.HasPrefix(line, full+"\t") || strings.Contains(line, "("+base+")")
}

func firstSum(line string) fileserver.Sum {
	words := strings.FieldsFuncSeq(strings.ToLower(line), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	for word := range words {
		if kind := fileserver.HashTypeOf(word); kind != "" && isHex(word) {
			return fileserver.Sum{Type: kind, Hex: word}
		}
	}
	return fileserver.Sum{}
}
