package user

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"strings"

	"brine/internal/fn"
)

const (
	cryptAlphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	cryptRounds   = 5000
	longestSalt   = 16
	// longestPassword is libxcrypt's limit, so nothing longer could be used to log in.
	longestPassword = 511
)

type genArgs struct {
	Password  string `salt:"password,required"`
	CryptSalt string `salt:"crypt_salt" doc:"By default, a random one."`
	Algorithm string `salt:"algorithm" default:"sha512" doc:"sha512 or sha256."`
}

func genPassword(_ context.Context, _ fn.Call, a genArgs) (string, error) {
	id, known := map[string]string{"sha256": "5", "sha512": "6"}[a.Algorithm]
	switch {
	case !known:
		return "", fn.Invalidf("Algorithm '%s' is not supported: use sha512 or sha256", a.Algorithm)
	case strings.Trim(a.CryptSalt, cryptAlphabet) != "":
		return "", fn.Invalidf("crypt_salt may hold only letters, digits, dots and slashes")
	case len(a.Password) > longestPassword:
		return "", fn.Invalidf("a password may be at most %d bytes long", longestPassword)
	}
	return shaCrypt(id, a.Password, cmp.Or(a.CryptSalt, rand.Text())), nil
}

// hashLike hashes a password with the salt and algorithm of an existing hash, so that the same password gives the same hash.
func hashLike(ctx context.Context, existing, password string) (string, error) {
	a := genArgs{Password: password, Algorithm: "sha512"}
	if parts := strings.Split(existing, "$"); len(parts) == 4 && (parts[1] == "5" || parts[1] == "6") {
		if a.CryptSalt = parts[2]; parts[1] == "5" {
			a.Algorithm = "sha256"
		}
	}
	return genPassword(ctx, fn.Call{}, a)
}

// shaCrypt is crypt(3)'s $5$ and $6$, as in Drepper's "Unix crypt using SHA-256 and SHA-512".
func shaCrypt(id, clear, saltText string) string {
	newHash := map[string]func() hash.Hash{"5": sha256.New, "6": sha512.New}[id]
	sum := func(parts ...[]byte) []byte {
		h := newHash()
		h.Write(bytes.Join(parts, nil))
		return h.Sum(nil)
	}
	stretch := func(digest []byte, length int) []byte { return bytes.Repeat(digest, length/len(digest)+1)[:length] }
	password, salt := []byte(clear), []byte(saltText[:min(len(saltText), longestSalt)])
	alternate := sum(password, salt, password)
	parts := [][]byte{password, salt, stretch(alternate, len(password))}
	for n := len(password); n > 0; n >>= 1 {
		parts = append(parts, [2][]byte{password, alternate}[n&1])
	}
	digest := sum(parts...)
	p := stretch(sum(bytes.Repeat(password, len(password))), len(password))
	s := stretch(sum(bytes.Repeat(salt, 16+int(digest[0]))), len(salt))
	for round := range cryptRounds {
		parts := [4][]byte{digest, s, p, p}
		if round%2 == 1 {
			parts[0], parts[3] = p, digest
		}
		if round%3 == 0 {
			parts[1] = nil
		}
		if round%7 == 0 {
			parts[2] = nil
		}
		digest = sum(parts[:]...)
	}
	return "$" + id + "$" + string(salt) + "$" + cryptEncode(digest)
}

// cryptEncode writes a digest in groups of three bytes a third of it apart, each group rotated one step further.
func cryptEncode(digest []byte) string {
	var text []byte
	emit := func(bits, letters int) {
		for range letters {
			text, bits = append(text, cryptAlphabet[bits&63]), bits>>6
		}
	}
	third, step := len(digest)/3, 1
	if len(digest) == sha256.Size {
		step = 2
	}
	for i := range third {
		at := func(place int) int { return int(digest[i+(i*step+place)%3*third]) }
		emit(at(0)<<16|at(1)<<8|at(2), 4)
	}
	if rest := digest[3*third:]; len(rest) == 1 {
		emit(int(rest[0]), 2)
	} else {
		emit(int(rest[1])<<8|int(rest[0]), 3)
	}
	return string(text)
}

// shadowHash is genPassword with the salt first, and a random password if none is given.
func shadowHash(ctx context.Context, call fn.Call, a struct {
	CryptSalt string  `salt:"crypt_salt" doc:"By default, a random one."`
	Password  *string `salt:"password" doc:"By default, a random one."`
	Algorithm string  `salt:"algorithm" default:"sha512" doc:"sha512 or sha256."`
}) (string, error) {
	return genPassword(ctx, call, genArgs{*cmp.Or(a.Password, new(rand.Text())), a.CryptSalt, a.Algorithm})
}
