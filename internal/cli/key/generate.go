package key

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/cli"
	"brine/internal/pki"
	"brine/internal/value"
)

// generation holds the flags that make keys and signatures.
type generation struct {
	name, dir                     string
	signature, autoCreate         bool
	private, public, signatureDir string
}

func (g *generation) addFlags(c *cli.Command) {
	flags := c.Flags()
	flags.StringVar(&g.name, "gen-keys", "", "Make the pair `NAME`.pem and NAME.pub, unless it exists")
	flags.StringVar(&g.dir, "gen-keys-dir", ".", "The `directory` for that pair")
	flags.Int("keysize", 2048, "The `bits` of a new key")
	flags.BoolVar(&g.signature, "gen-signature", false, "Sign the master's public key, for master_use_pubkey_signature")
	flags.StringVar(&g.private, "priv", "", "The `file` of the signing key (default master_sign.pem)")
	flags.StringVar(&g.public, "pub", "", "The `file` of the key to sign (default master.pub)")
	flags.StringVar(&g.signatureDir, "signature-path", "", "The `directory` for the signature (default pki_dir)")
	flags.BoolVar(&g.autoCreate, "auto-create", false, "Make the signing key if there is none")
	c.Overrides("keysize", "keysize")
}

func (k *command) loadOrCreate(dir, name, passphrase string) (*pki.Pair, error) {
	switch {
	case k.Config.KeySize < 2048:
		return nil, cli.Usagef("The minimum value for keysize is 2048")
	case k.Config.KeySize > 32768:
		return nil, cli.Usagef("The maximum value for keysize is 32768")
	}
	return pki.LoadOrCreate(dir, name, k.Config.KeySize, passphrase)
}

func (k *command) generateKeys() error {
	pair, err := k.loadOrCreate(k.generation.dir, k.generation.name, "")
	if err != nil {
		return err
	}
	fingerprint, err := pki.Fingerprint(pair.Public, k.Config.HashType)
	if err == nil {
		k.Session.Print(value.DictOf("return", fingerprint), "", 0)
	}
	return err
}

func (k *command) signingKey() (*pki.Pair, error) {
	dir, name := k.Config.PKIDir, k.Config.MasterSignKeyName
	if path := k.generation.private; path != "" {
		if filepath.Ext(path) != ".pem" {
			return nil, cli.Usagef("--priv must name a .pem file")
		}
		dir, name = filepath.Dir(path), strings.TrimSuffix(filepath.Base(path), ".pem")
	} else if k.generation.autoCreate {
		return k.loadOrCreate(dir, name, k.Config.SigningKeyPass)
	}
	pair, err := pki.Load(dir, name, k.Config.SigningKeyPass)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no usable private key (--auto-create makes one): %w", err)
	}
	return pair, err
}

func (k *command) generateSignature() error {
	path := filepath.Join(cmp.Or(k.generation.signatureDir, k.Config.PKIDir), k.Config.PubkeySignature)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s already exists; remove it to sign again", path)
	}
	public, err := os.ReadFile(cmp.Or(k.generation.public, filepath.Join(k.Config.PKIDir, "master.pub")))
	if err == nil {
		_, err = pki.ParsePublic(string(public))
	}
	if err != nil {
		return fmt.Errorf("no usable public key: %w", err)
	}
	algorithm, err := pki.ParseSigning(k.Config.PublishSigning)
	if err != nil {
		return err
	}
	signer, err := k.signingKey()
	if err != nil {
		return err
	}
	signature, err := pki.SignPublic(signer, algorithm, pki.CleanKey(string(public)))
	if err != nil {
		return err
	}
	if err := pki.SavePublic(path, signature); err != nil {
		return err
	}
	k.Session.Print(value.DictOf("return", true), "", 0)
	return nil
}
