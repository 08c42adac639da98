// Package hashutil is the hashutil.* functions: digests, HMACs and base64.
package hashutil

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/value"
)

// Module has no state.
type Module struct{}

// Funcs declares the functions.
func (Module) Funcs() []fn.Func {
	funcs := []fn.Func{
		fn.Def("hashutil.digest", "Return the digest of text.", digest),
		fn.Def("hashutil.digest_file", "Return the digest of a file.", digestFile),
		fn.Def("hashutil.base64_b64encode", "Encode text as one line of base64.", encode),
		fn.Def("hashutil.base64_encodestring", "Encode text as lines of base64.", encodeLines),
		fn.Def("hashutil.base64_encodefile", "Encode a file as lines of base64.", encodeFile),
		fn.Def("hashutil.base64_b64decode", "Decode base64.", decode),
		fn.Def("hashutil.base64_decodestring", "Decode base64.", decode),
		fn.Def("hashutil.base64_decodefile", "Decode base64 into a file.", decodeFile),
		fn.Def("hashutil.hmac_compute", "Return the HMAC-SHA256 of text, in hexadecimal.", compute),
		fn.Def("hashutil.hmac_signature", "Check a base64 HMAC-SHA256.", checkSignature),
		fn.Def("hashutil.github_signature", "Check the signature of a GitHub webhook.", checkGitHub),
	}
	for _, name := range []string{"md5", "sha256", "sha512"} {
		funcs = append(funcs, fn.Def("hashutil."+name+"_digest", "Return the "+name+" digest of text.",
			func(ctx context.Context, call fn.Call, a textArgs) (string, error) {
				return digest(ctx, call, digestArgs{a, name})
			}))
	}
	return funcs
}

type textArgs struct {
	Text string `salt:"instr,required"`
}

type digestArgs struct {
	textArgs
	Checksum string `salt:"checksum" default:"md5"`
}

func digest(_ context.Context, _ fn.Call, a digestArgs) (string, error) {
	sum, err := fileserver.HashReader(strings.NewReader(a.Text), a.Checksum)
	if err != nil {
		return "", fmt.Errorf("Hash func '%s' is not supported.", a.Checksum)
	}
	return sum.Hex, nil
}

type digestFileArgs struct {
	Path     string `salt:"infile,required"`
	Checksum string `salt:"checksum" default:"md5"`
}

func digestFile(_ context.Context, _ fn.Call, a digestFileArgs) (string, error) {
	sum, err := fileserver.HashFile(a.Path, a.Checksum)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("File path '%s' not found.", a.Path)
	}
	return sum.Hex, err
}

func encode(_ context.Context, _ fn.Call, a textArgs) (string, error) {
	return base64.StdEncoding.EncodeToString([]byte(a.Text)), nil
}

func lines(data []byte) string {
	const bytesPerLine = 57 // 76 characters, as in MIME
	var out []byte
	for chunk := range slices.Chunk(data, bytesPerLine) {
		out = append(base64.StdEncoding.AppendEncode(out, chunk), '\n')
	}
	return string(out)
}

func encodeLines(_ context.Context, _ fn.Call, a textArgs) (string, error) {
	return lines([]byte(a.Text)), nil
}

type encodeFileArgs struct {
	Path string `salt:"fname,required"`
}

func encodeFile(_ context.Context, _ fn.Call, a encodeFileArgs) (string, error) {
	data, err := os.ReadFile(a.Path)
	return lines(data), err
}

func (a textArgs) decoded() ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.Text), ""))
}

func decode(_ context.Context, _ fn.Call, a textArgs) (any, error) {
	data, err := a.decoded()
	if !utf8.Valid(data) {
		return value.Bytes(data), err
	}
	return string(data), err
}

type decodeFileArgs struct {
	textArgs
	Path string `salt:"outfile,required"`
}

func decodeFile(_ context.Context, _ fn.Call, a decodeFileArgs) (bool, error) {
	data, err := a.decoded()
	if err != nil {
		return false, err
	}
	return true, atomicfile.Write(a.Path, data, atomicfile.Options{})
}

type computeArgs struct {
	Text   string `salt:"string,required"`
	Secret string `salt:"shared_secret,required"`
}

func (a computeArgs) sum(algorithm func() hash.Hash) []byte {
	mac := hmac.New(algorithm, []byte(a.Secret))
	mac.Write([]byte(a.Text))
	return mac.Sum(nil)
}

func compute(_ context.Context, _ fn.Call, a computeArgs) (string, error) {
	return hex.EncodeToString(a.sum(sha256.New)), nil
}

type checkArgs struct {
	computeArgs
	Challenge string `salt:"challenge_hmac,required"`
}

func checkSignature(_ context.Context, _ fn.Call, a checkArgs) (bool, error) {
	return hmac.Equal(base64.StdEncoding.AppendEncode(nil, a.sum(sha256.New)), []byte(a.Challenge)), nil
}

func checkGitHub(_ context.Context, _ fn.Call, a checkArgs) (bool, error) {
	name, challenge, _ := strings.Cut(a.Challenge, "=")
	if _, err := fileserver.NewHash(name); err != nil {
		return false, err
	}
	sum := a.sum(func() hash.Hash {
		algorithm, _ := fileserver.NewHash(name)
		return algorithm
	})
	return hmac.Equal(hex.AppendEncode(nil, sum), []byte(challenge)), nil
}
