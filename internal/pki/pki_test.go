package pki_test

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"brine/internal/pki"
	"brine/internal/pki/pkitest"
	"brine/internal/value"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVectorsFromPythonSalt(t *testing.T) {
	type rsaCase struct {
		Key, Algo, Message, Plaintext string
		Signature                     pkitest.Hex `json:"signature_hex"`
		Ciphertext                    pkitest.Hex `json:"ciphertext_hex"`
	}
	var v struct {
		Fingerprints           map[string]string
		X931, OAEP, Signatures []rsaCase
		Crypticle              struct {
			Key   string `json:"key_string"`
			Cases []struct {
				Nonce  string
				Plain  pkitest.Hex `json:"plaintext_hex"`
				Sealed pkitest.Hex `json:"sealed_hex"`
			}
		}
	}
	keys := pkitest.Load(t, &v)
	public := keys["minion"].Public
	for _, saved := range []string{public, public + "\n", "\ufeff" + strings.ReplaceAll(public, "\n", "\r\n") + "\r\n\r\n"} {
		if got, _ := pki.Fingerprint(saved, "sha256"); got != v.Fingerprints["salt_key_3006"] {
			t.Errorf("fingerprint %s", got)
		}
	}
	for _, c := range v.X931 {
		key := keys[c.Key].Private
		if !bytes.Equal(pki.SignX931(key, []byte(c.Message)), c.Signature) ||
			!pki.VerifyX931(&key.PublicKey, []byte(c.Message), c.Signature) || pki.VerifyX931(&key.PublicKey, []byte("other"), c.Signature) {
			t.Errorf("X9.31 of %q", c.Message)
		}
	}
	for _, c := range v.OAEP {
		algorithm, err := pki.ParseEncryption(c.Algo)
		must(t, err)
		if got, err := algorithm.Unwrap(keys[c.Key].Private, c.Ciphertext); string(got) != c.Plaintext {
			t.Errorf("%s: %v", c.Algo, err)
		}
	}
	for _, c := range v.Signatures {
		algorithm, err := pki.ParseSigning(c.Algo)
		must(t, err)
		if got, err := algorithm.Sign(keys[c.Key].Private, []byte(c.Message)); !bytes.Equal(got, c.Signature) {
			t.Errorf("%s: %v", c.Algo, err)
		}
	}
	crypticle, err := pki.ParseCrypticle(v.Crypticle.Key)
	must(t, err)
	for _, c := range v.Crypticle.Cases {
		want := c.Plain[len("pickle::")+len(c.Nonce):]
		for _, sealed := range [][]byte{c.Sealed, crypticle.Seal(c.Nonce, want)} {
			if _, err := crypticle.Open(pki.NewNonce(), slices.Clone(sealed)); err == nil {
				t.Error("opened under another nonce")
			}
			if _, err := pki.NewCrypticle().Open(c.Nonce, sealed); err == nil {
				t.Error("opened under another key")
			}
			if got, err := crypticle.Open(c.Nonce, sealed); !bytes.Equal(got, want) {
				t.Errorf("opened %x, %v", got, err)
			}
		}
	}
}

func TestKeyFiles(t *testing.T) {
	pair, dir := pkitest.Load(t, new(any))["master"], t.TempDir()
	must(t, pair.Save(dir, "host", "secret"))
	must(t, os.Symlink(filepath.Join(dir, "host.pem"), filepath.Join(dir, "master.pem")))
	if got, err := pki.LoadOrCreate(dir, "master", 2048, "secret"); err != nil || got.Public != pair.Public {
		t.Errorf("the layout of Salt 3008: %v", err)
	}
	if _, err := pki.Load(dir, "master", "wrong"); err == nil {
		t.Error("a wrong passphrase was taken")
	}
	must(t, os.WriteFile(filepath.Join(dir, "minion.pem"), []byte("-----BEGIN"), 0o600))
	if _, err := pki.LoadOrCreate(dir, "minion", 2048, ""); err == nil || !strings.Contains(err.Error(), "minion.pem") {
		t.Errorf("a damaged key gave %v", err)
	}
}

func TestGate(t *testing.T) {
	keys, root := pkitest.Load(t, new(any)), t.TempDir()
	one, other := keys["minion"].Public, keys["master"].Public
	for path, text := range map[string]string{
		"sign": "\ufeff# ours\r\nauto-*\r\n\r\ndb\\d+", "reject": "auto-bad\n", "grains/uuid": "1234\n", "minions_autosign/once": "",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, path), []byte(text), 0o600))
	}
	must(t, os.Chmod(root+"/reject", 0o666)) // it counts all the same
	dir := pki.NewDir(root)
	policy := pki.Policy{AutosignFile: root + "/sign", AutorejectFile: root + "/reject", AutosignGrainsDir: root + "/grains", MaxPending: 3}
	gate := pki.NewGate(dir, policy, slog.New(slog.DiscardHandler))
	for _, c := range []struct {
		id, key, uuid, act string
		filed              pki.State
	}{
		{"web1", one, "", "pend", pki.Pending},
		{"web1", other, "1234", "denied", pki.Denied},
		{"web1", one + "\n", "1234", "accept", pki.Accepted},
		{"web1", other, "", "denied", pki.Accepted},
		{"auto-1", one, "", "accept", pki.Accepted},
		{"db12", one, "", "accept", pki.Accepted},
		{"once", one, "", "accept", pki.Accepted},
		{"db12x", one, "", "pend", pki.Pending},
		{"auto-bad", one, "", "reject", pki.Rejected},
	} {
		act, credential, err := gate.Admit(c.id, c.key, value.DictOf("uuid", c.uuid))
		if err != nil || act != c.act || !dir.Has(c.filed, c.id) || (credential != nil) != (act == "accept") {
			t.Errorf("%s: got %s, %v; want %s in %s", c.id, act, err, c.act, c.filed)
		}
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		_, _, err := gate.Admit(id, one, nil)
		must(t, err)
	}
	if pending, _ := dir.List(pki.Pending); len(pending) > policy.MaxPending {
		t.Errorf("pending: %v", pending)
	}
	for _, id := range []string{"", ".", "..", "../x", `a\b`, "a\x00", "web*", "w[1]", "a,b", "a or b", "E@.+", "a\nb", strings.Repeat("x", 256)} {
		if _, _, err := gate.Admit(id, one, nil); !errors.Is(err, pki.ErrInvalid) {
			t.Errorf("the id %q gave %v", id, err)
		}
	}
	if _, _, err := gate.Admit("junk", "no key", nil); !errors.Is(err, pki.ErrInvalid) {
		t.Errorf("a bad key gave %v", err)
	}
	_, credential, _ := gate.Admit("web1", one, nil)
	must(t, dir.Write(pki.Accepted, "web1", one+"\n"))
	if !credential.Valid() {
		t.Error("saving the same key again ended its credential")
	}
	must(t, dir.Write(pki.Accepted, "web1", other))
	if credential.Valid() {
		t.Error("a replaced key is still valid")
	}
}

func TestAListThatCannotBeTrustedLetsNobodyIn(t *testing.T) {
	key, root := pkitest.Load(t, new(any))["minion"].Public, t.TempDir()
	admit := func(policy pki.Policy) (string, error) {
		act, _, err := pki.NewGate(pki.NewDir(t.TempDir()), policy, slog.New(slog.DiscardHandler)).Admit("web1", key, nil)
		return act, err
	}
	if act, err := admit(pki.Policy{AutoAccept: true, AutorejectFile: root}); err == nil || errors.Is(err, pki.ErrInvalid) {
		t.Errorf("with an unreadable autoreject_file: %s, %v", act, err)
	}
	list := root + "/sign"
	must(t, errors.Join(os.WriteFile(list, []byte("*"), 0o600), os.Chmod(list, 0o660)))
	expect := func(permissive bool, want string) {
		t.Helper()
		if act, err := admit(pki.Policy{AutosignFile: list, Permissive: permissive}); act != want {
			t.Errorf("got %s, %v; want %s", act, err, want)
		}
	}
	expect(false, "pend")
	expect(true, "accept")
	if os.Getuid() == 0 && os.Chown(list, 0, 54321) == nil {
		expect(true, "pend")
	}
}

func TestKeySizesPastTheLimitsAreRefused(t *testing.T) {
	for bits, fits := range map[uint]bool{1023: false, 1024: true, 16384: true, 16385: false} {
		modulus := new(big.Int).Lsh(big.NewInt(1), bits-1)
		der := x509.MarshalPKCS1PublicKey(&rsa.PublicKey{N: modulus.SetBit(modulus, 0, 1), E: 65537})
		if _, err := pki.ParsePublic(string(pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: der}))); fits != (err == nil) {
			t.Errorf("%d bits: %v", bits, err)
		}
	}
}
