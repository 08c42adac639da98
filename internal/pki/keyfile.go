package pki

import (
	"crypto"
	_ "crypto/md5" // a value of hash_type
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha512" // values of hash_type
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"brine/internal/host/atomicfile"
)

// Key sizes outside these bounds are refused: the small are breakable, and the
// large let a stranger spend the master's time.
const (
	minKeyBits     = 1024
	maxKeyBits     = 16384
	defaultKeyBits = 2048
)

// Pair is a private key with the text of its public half.
type Pair struct {
	Private *rsa.PrivateKey
	// Public is PEM without a final newline, as it travels.
	Public string
}

// Generate returns a new pair of at least 2048 bits.
func Generate(bits int) (*Pair, error) {
	if bits > maxKeyBits {
		return nil, fmt.Errorf("a key of %d bits is above the limit of %d", bits, maxKeyBits)
	}
	key, err := rsa.GenerateKey(rand.Reader, max(bits, defaultKeyBits))
	if err != nil {
		return nil, err
	}
	return PairOf(key)
}

// PairOf returns the pair of a private key.
func PairOf(key *rsa.PrivateKey) (*Pair, error) {
	der, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	return &Pair{Private: key, Public: CleanKey(string(public))}, err
}

// PrivatePEM returns the text of a .pem file, encrypted if passphrase is set.
func (p *Pair) PrivatePEM(passphrase string) (string, error) {
	block := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(p.Private)}
	if passphrase != "" {
		var err error
		//nolint:staticcheck // Salt's key_pass means this legacy format.
		block, err = x509.EncryptPEMBlock(rand.Reader, block.Type, block.Bytes, []byte(passphrase), x509.PEMCipherAES256)
		if err != nil {
			return "", err
		}
	}
	return string(pem.EncodeToMemory(block)), nil
}

// Save writes dir/name.pem and dir/name.pub.
func (p *Pair) Save(dir, name, passphrase string) error {
	private, err := p.PrivatePEM(passphrase)
	if err != nil {
		return err
	}
	if err := writeKey(filepath.Join(dir, name+".pub"), p.Public+"\n", 0o644); err != nil {
		return err
	}
	return writeKey(filepath.Join(dir, name+".pem"), private, 0o400)
}

// Load reads dir/name.pem. Salt 3008's master.pem is a link, which is followed.
func Load(dir, name, passphrase string) (*Pair, error) {
	path := filepath.Join(dir, name+".pem")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := parsePrivate(string(text), passphrase)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key %s: %w", path, err)
	}
	return PairOf(key)
}

// LoadOrCreate is Load, but makes the pair when there is none. A damaged key
// or a broken link is an error: a new key would change the machine's identity.
func LoadOrCreate(dir, name string, bits int, passphrase string) (*Pair, error) {
	path := filepath.Join(dir, name+".pem")
	if exists(path) {
		return Load(dir, name, passphrase)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	unlock, err := atomicfile.LockDir(dir) // a daemon and salt-call may both be first
	if err != nil {
		return nil, err
	}
	defer unlock()
	if exists(path) {
		return Load(dir, name, passphrase)
	}
	pair, err := Generate(bits)
	if err != nil {
		return nil, err
	}
	return pair, pair.Save(dir, name, passphrase)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func parsePrivate(text, passphrase string) (*rsa.PrivateKey, error) {
	block, _ := pem.Decode([]byte(CleanKey(text)))
	if block == nil {
		return nil, errors.New("the file is damaged: it holds no PEM block")
	}
	der := block.Bytes
	if x509.IsEncryptedPEMBlock(block) { //nolint:staticcheck // Salt's key_pass means this legacy format.
		var err error
		if der, err = x509.DecryptPEMBlock(block, []byte(passphrase)); err != nil { //nolint:staticcheck // As above.
			return nil, errors.New("the passphrase is wrong")
		}
	}
	if block.Type == "RSA PRIVATE KEY" {
		return x509.ParsePKCS1PrivateKey(der)
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if private, ok := key.(*rsa.PrivateKey); ok {
		return private, nil
	}
	return nil, errors.Join(fmt.Errorf("a block of type %s is not a supported RSA key", block.Type), err)
}

// ParsePublic reads a public key in either PEM form.
func ParsePublic(text string) (*rsa.PublicKey, error) {
	block, _ := pem.Decode([]byte(CleanKey(text)))
	if block == nil {
		return nil, errors.New("not a PEM public key")
	}
	var parsed any
	var err error
	if block.Type == "RSA PUBLIC KEY" {
		parsed, err = x509.ParsePKCS1PublicKey(block.Bytes)
	} else {
		parsed, err = x509.ParsePKIXPublicKey(block.Bytes)
	}
	if err != nil {
		return nil, err
	}
	key, ok := parsed.(*rsa.PublicKey)
	if !ok || key.N.BitLen() < minKeyBits || key.N.BitLen() > maxKeyBits {
		return nil, fmt.Errorf("not an RSA key of %d to %d bits", minKeyBits, maxKeyBits)
	}
	return key, nil
}

// CleanKey is a key's text as Salt compares it: trimmed, with plain line ends.
func CleanKey(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), "\r\n", "\n")
}

// Fingerprint is the form that master_finger checks: a hash of the lines
// between BEGIN and END. An empty hashType means sha256.
func Fingerprint(text, hashType string) (string, error) {
	kind, ok := map[string]crypto.Hash{
		"": crypto.SHA256, "md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224,
		"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
	}[hashType]
	if !ok {
		return "", fmt.Errorf("unsupported hash type %q", hashType)
	}
	hash := kind.New()
	lines := strings.Split(CleanKey(text), "\n")
	for i := 1; i < len(lines)-1; i++ {
		if strings.TrimSpace(lines[i]) != "" {
			hash.Write([]byte(lines[i] + "\n"))
		}
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", hash.Sum(nil)), " ", ":"), nil
}

// SignPublic is the pub_sig by which signer vouches for a master's public key,
// and the content of a master_pubkey_signature file.
func SignPublic(signer *Pair, algorithm Signing, public string) (string, error) {
	signature, err := algorithm.Sign(signer.Private, []byte(CleanKey(public)))
	return base64.StdEncoding.EncodeToString(signature) + "\n", err
}

// VerifyPublic checks a result of SignPublic. The master's configuration, which
// a minion cannot see, picks the hash, so both are tried.
func VerifyPublic(signer *rsa.PublicKey, public, signature string) bool {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(signature))
	return err == nil && slices.ContainsFunc(Signings(), func(s Signing) bool { return s.Verify(signer, []byte(public), raw) })
}

// SavePublic stores a public key at path.
func SavePublic(path, text string) error { return writeKey(path, text, 0o644) }

// writeKey gives the file to the directory's owner, so that a command run by
// root leaves nothing that a master running as `user` cannot read.
func writeKey(path, text string, mode uint32) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	opts := atomicfile.Options{Mode: &mode}
	var stat syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Stat(dir, &stat) == nil {
		opts.UID, opts.GID = new(int(stat.Uid)), new(int(stat.Gid))
	}
	return atomicfile.Write(path, []byte(text), opts)
}
