// Package pkitest reads the throwaway keys of the recorded test vectors.
package pkitest

import (
	"crypto/rsa"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"os"
	"testing"

	"brine/internal/pki"
)

// Hex is bytes that JSON holds as hex digits.
type Hex []byte

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

// Load fills vectors from testdata/vectors.json, and returns that file's keys by name.
func Load(t testing.TB, vectors any) map[string]*pki.Pair {
	t.Helper()
	var file struct {
		Keys map[string]struct{ N, D, P, Q string }
	}
	text, err := os.ReadFile("testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, into := range []any{&file, vectors} {
		if err := json.Unmarshal(text, into); err != nil {
			t.Fatal(err)
		}
	}
	number := func(digits string) *big.Int {
		n, _ := new(big.Int).SetString(digits, 16)
		return n
	}
	pairs := map[string]*pki.Pair{}
	for name, k := range file.Keys {
		key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: number(k.N), E: 65537}, D: number(k.D), Primes: []*big.Int{number(k.P), number(k.Q)}}
		key.Precompute()
		if pairs[name], err = pki.PairOf(key); err != nil {
			t.Fatal(err)
		}
	}
	return pairs
}
