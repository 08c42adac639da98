package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // Salt's default for OAEP and signatures
	"fmt"
	"math/big"
	"slices"
)

// Salt's default algorithms, meant wherever a message names none.
const (
	DefaultEncryption = "OAEP-SHA1"
	DefaultSigning    = "PKCS1v15-SHA1"
)

// Encryption is RSA-OAEP with a hash.
type Encryption crypto.Hash

// Signing is RSA PKCS #1 v1.5 with a hash.
type Signing crypto.Hash

// ParseEncryption reads a value of enc_algo.
func ParseEncryption(name string) (Encryption, error) {
	hash, err := parseAlgorithm("OAEP-", name)
	return Encryption(hash), err
}

// ParseSigning reads a value of sig_algo.
func ParseSigning(name string) (Signing, error) {
	hash, err := parseAlgorithm("PKCS1v15-", name)
	return Signing(hash), err
}

func parseAlgorithm(scheme, name string) (crypto.Hash, error) {
	switch name {
	case "", scheme + "SHA1":
		return crypto.SHA1, nil
	case scheme + "SHA224":
		return crypto.SHA224, nil
	}
	return 0, fmt.Errorf("unknown algorithm %q: use %sSHA1 or %[2]sSHA224", name, scheme)
}

func hashName(hash crypto.Hash) string {
	if hash == crypto.SHA224 {
		return "SHA224"
	}
	return "SHA1"
}

func (e Encryption) String() string { return "OAEP-" + hashName(crypto.Hash(e)) }

func (s Signing) String() string { return "PKCS1v15-" + hashName(crypto.Hash(s)) }

// Wrap encrypts a short secret to key.
func (e Encryption) Wrap(key *rsa.PublicKey, secret []byte) ([]byte, error) {
	return rsa.EncryptOAEP(crypto.Hash(e).New(), rand.Reader, key, secret, nil)
}

// Unwrap is the reverse of Wrap.
func (e Encryption) Unwrap(key *rsa.PrivateKey, wrapped []byte) ([]byte, error) {
	return rsa.DecryptOAEP(crypto.Hash(e).New(), nil, key, wrapped, nil)
}

// Sign signs message.
func (s Signing) Sign(key *rsa.PrivateKey, message []byte) ([]byte, error) {
	return rsa.SignPKCS1v15(nil, key, crypto.Hash(s), s.digest(message))
}

// Verify reports whether signature is key's signature of message.
func (s Signing) Verify(key *rsa.PublicKey, message, signature []byte) bool {
	return rsa.VerifyPKCS1v15(key, crypto.Hash(s), s.digest(message), signature) == nil
}

func (s Signing) digest(message []byte) []byte {
	hash := crypto.Hash(s).New()
	hash.Write(message)
	return hash.Sum(nil)
}

// SignX931 makes the unhashed ANSI X9.31 signature of a short message, which
// crypto/rsa lacks. It is not constant-time: callers sign one message of their
// own choosing once and keep the result.
func SignX931(key *rsa.PrivateKey, message []byte) []byte {
	block := x931Block(key.Size(), message)
	p, q := key.Primes[0], key.Primes[1]
	modP := new(big.Int).Exp(block, key.Precomputed.Dp, p)
	modQ := new(big.Int).Exp(block, key.Precomputed.Dq, q)
	s := modP.Sub(modP, modQ)
	s.Mul(s, key.Precomputed.Qinv).Mod(s, p).Mul(s, q).Add(s, modQ)
	if other := new(big.Int).Sub(key.N, s); other.Cmp(s) < 0 {
		s = other
	}
	return s.FillBytes(make([]byte, key.Size()))
}

// VerifyX931 checks a signature made by SignX931.
func VerifyX931(key *rsa.PublicKey, message, signature []byte) bool {
	s := new(big.Int).SetBytes(signature)
	if len(signature) != key.Size() || s.Cmp(key.N) >= 0 {
		return false
	}
	block := x931Block(key.Size(), message)
	s.Exp(s, big.NewInt(int64(key.E)), key.N)
	return s.Cmp(block) == 0 || s.Sub(key.N, s).Cmp(block) == 0
}

func x931Block(size int, message []byte) *big.Int {
	fill := bytes.Repeat([]byte{0xbb}, size-len(message)-3)
	return new(big.Int).SetBytes(slices.Concat([]byte{0x6b}, fill, []byte{0xba}, message, []byte{0xcc}))
}

// Signings returns every algorithm that a peer may ask for.
func Signings() []Signing { return []Signing{Signing(crypto.SHA1), Signing(crypto.SHA224)} }
