// Package pki is Salt's cryptography and its key files.
package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"sync/atomic"
)

const (
	aesKeySize = 24
	sealPrefix = "pickle::"
)

// ErrSeal is a message that was not sealed with this key, or not for this nonce.
var ErrSeal = errors.New("message authentication failed")

// Crypticle is Salt's symmetric envelope: AES-192-CBC, then HMAC-SHA256.
type Crypticle struct {
	key    string
	block  cipher.Block
	macKey []byte
	// spareMAC saves most messages the setting up of one, which costs more than a short message's hash.
	spareMAC atomic.Pointer[hash.Hash]
}

// Random returns n unpredictable bytes.
func Random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return b
}

// NewNonce returns 32 random hex digits.
func NewNonce() string { return hex.EncodeToString(Random(16)) }

// NewKeyString returns a fresh symmetric key in the form that Salt wraps and stores.
func NewKeyString() string {
	return base64.StdEncoding.EncodeToString(Random(aesKeySize + sha256.Size))
}

// NewCrypticle returns an envelope with a fresh key.
func NewCrypticle() *Crypticle {
	c, _ := ParseCrypticle(NewKeyString()) // a fresh key string always parses
	return c
}

// ParseCrypticle returns the envelope of a key string.
func ParseCrypticle(key string) (*Crypticle, error) {
	raw, err := base64.StdEncoding.DecodeString(key)
	if err != nil || len(raw) != aesKeySize+sha256.Size {
		return nil, errors.New("not a Salt key string")
	}
	block, err := aes.NewCipher(raw[:aesKeySize])
	return &Crypticle{key: key, block: block, macKey: raw[aesKeySize:]}, err
}

// KeyString returns the secret.
func (c *Crypticle) KeyString() string { return c.key }

// Seal encrypts packed data. Only replies have a nonce.
func (c *Crypticle) Seal(nonce string, packed []byte) []byte {
	size := len(sealPrefix) + len(nonce) + len(packed)
	padding := aes.BlockSize - size%aes.BlockSize
	out := make([]byte, aes.BlockSize, aes.BlockSize+size+padding+sha256.Size)
	_, _ = rand.Read(out)
	out = append(append(append(out, sealPrefix...), nonce...), packed...)
	for range padding {
		out = append(out, byte(padding))
	}
	cipher.NewCBCEncrypter(c.block, out[:aes.BlockSize]).CryptBlocks(out[aes.BlockSize:], out[aes.BlockSize:])
	return c.appendMAC(out, out)
}

// Open is the reverse of Seal. Once the MAC holds, it decrypts sealed in place.
func (c *Crypticle) Open(nonce string, sealed []byte) ([]byte, error) {
	size := len(sealed) - sha256.Size
	if size < 2*aes.BlockSize || size%aes.BlockSize != 0 || !hmac.Equal(c.appendMAC(nil, sealed[:size]), sealed[size:]) {
		return nil, ErrSeal
	}
	plain := sealed[aes.BlockSize:size]
	cipher.NewCBCDecrypter(c.block, sealed[:aes.BlockSize]).CryptBlocks(plain, plain)
	start, end := len(sealPrefix)+len(nonce), len(plain)-int(plain[len(plain)-1])
	if end < start || string(plain[:start]) != sealPrefix+nonce {
		return nil, ErrSeal
	}
	return plain[start:end], nil
}

func (c *Crypticle) appendMAC(out, body []byte) []byte {
	mac := c.spareMAC.Swap(nil)
	if mac == nil {
		mac = new(hmac.New(sha256.New, c.macKey))
	}
	defer c.spareMAC.Store(mac)
	(*mac).Reset()
	(*mac).Write(body)
	return (*mac).Sum(out)
}
