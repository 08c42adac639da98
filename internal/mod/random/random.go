// Package random is the random.* functions. Seeded draws equal Python's.
package random

import (
	"context"
	"crypto/rand"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/seeded"
	"brine/internal/value"
)

// Module has no state.
type Module struct{}

// Funcs declares the functions.
func (Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("random.get_str", "Return a random string fit for a password.", password),
		fn.Def("random.hash", "Return the digest of text.", digest),
		fn.Def("random.str_encode", "Encode text as base64.", encode),
		fn.Def("random.rand_int", "Return a number from start to end, both included.", between),
		fn.Def("random.seed", "Return a number below range that is the same each time for this minion.", stable),
		fn.Def("random.sample", "Return some items of a list.", sample),
		fn.Def("random.shuffle", "Return a list's items in random order.", shuffle),
	}
}

type passwordArgs struct {
	Length      uint16 `salt:"length" default:"20"`
	Chars       string `salt:"chars" doc:"The characters to choose from."`
	Lowercase   bool   `salt:"lowercase" default:"True"`
	Uppercase   bool   `salt:"uppercase" default:"True"`
	Digits      bool   `salt:"digits" default:"True"`
	Punctuation bool   `salt:"punctuation" default:"True"`
	Whitespace  bool   `salt:"whitespace"`
	Printable   bool   `salt:"printable" doc:"All of the classes above."`
}

func (a passwordArgs) alphabet() []rune {
	if a.Chars != "" && !a.Printable {
		return []rune(a.Chars)
	}
	var chars []rune
	for class, wanted := range map[string]bool{
		"abcdefghijklmnopqrstuvwxyz": a.Lowercase, "ABCDEFGHIJKLMNOPQRSTUVWXYZ": a.Uppercase, "0123456789": a.Digits,
		"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~": a.Punctuation, " \t\n\r\v\f": a.Whitespace,
	} {
		if wanted || a.Printable {
			chars = append(chars, []rune(class)...)
		}
	}
	return chars
}

func password(_ context.Context, _ fn.Call, a passwordArgs) (string, error) {
	alphabet := a.alphabet()
	if len(alphabet) == 0 {
		return "", fn.Invalidf("no characters to choose from")
	}
	drawn := make([]rune, a.Length)
	for i := range drawn {
		n, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return "", err
		}
		drawn[i] = alphabet[n.Int64()]
	}
	return string(drawn), nil
}

type digestArgs struct {
	Text      string `salt:"value,required"`
	Algorithm string `salt:"algorithm" default:"sha512"`
}

func digest(_ context.Context, _ fn.Call, a digestArgs) (string, error) {
	sum, err := fileserver.HashReader(strings.NewReader(a.Text), a.Algorithm)
	return sum.Hex, err
}

type encodeArgs struct {
	Text    string `salt:"value,required"`
	Encoder string `salt:"encoder" default:"base64"`
}

func encode(_ context.Context, _ fn.Call, a encodeArgs) (string, error) {
	if a.Encoder != "base64" {
		return "", fn.Invalidf("You must specify a valid encoder")
	}
	return base64.StdEncoding.EncodeToString([]byte(a.Text)), nil
}

type betweenArgs struct {
	Start int64 `salt:"start" default:"1"`
	End   int64 `salt:"end" default:"10"`
	Seed  any   `salt:"seed"`
}

func between(_ context.Context, _ fn.Call, a betweenArgs) (int64, error) {
	span := a.End - a.Start + 1
	if span <= 0 {
		return 0, fn.Invalidf("empty range from %d to %d", a.Start, a.End)
	}
	return a.Start + seeded.New(a.Seed).Below(span), nil
}

type stableArgs struct {
	Range int64 `salt:"range" default:"10"`
	Seed  any   `salt:"hash" doc:"The seed; the minion's id by default."`
}

func stable(ctx context.Context, call fn.Call, a stableArgs) (int64, error) {
	if a.Seed == nil {
		a.Seed = call.Grains.Get("id")
	}
	return between(ctx, call, betweenArgs{0, a.Range - 1, a.Seed})
}

type sampleArgs struct {
	Items []any   `salt:"value,required"`
	Size  int     `salt:"size,required"`
	Seed  *string `salt:"seed"`
}

func sample(_ context.Context, _ fn.Call, a sampleArgs) (*value.List, error) {
	if a.Size < 0 || a.Size > len(a.Items) {
		return nil, fn.Invalidf("Sample larger than population or is negative")
	}
	var seed any
	if a.Seed != nil {
		sum := sha512.Sum512([]byte(*a.Seed))
		seed = hex.EncodeToString(sum[:])
	}
	return value.ListFrom(seeded.New(seed).Sample(a.Items, a.Size)), nil
}

type shuffleArgs struct {
	Items []any   `salt:"value,required"`
	Seed  *string `salt:"seed"`
}

func shuffle(ctx context.Context, call fn.Call, a shuffleArgs) (*value.List, error) {
	return sample(ctx, call, sampleArgs{a.Items, len(a.Items), a.Seed})
}
