package transport

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

// PinnedKey is the file in a minion's pki_dir that holds its master's key.
const PinnedKey = "minion_master.pub"

// admission is what a successful sign-in gives: a channel's key, or Salt's two.
type admission struct {
	master          *rsa.PublicKey
	channelKey      []byte
	shared, session *pki.Crypticle
	publishPort     int
	cluster         string
}

// signIn sends no token: the signature over our nonce proves as much, and
// costs the master one RSA operation less.
func (d *Dialer) signIn(ctx context.Context, c *conn, offerChannel bool) (*admission, error) {
	req := signInRequest{
		Cmd: proto.CmdAuth, ID: d.cfg.ID, Nonce: pki.NewNonce(), Public: d.key.Public,
		Encryption: d.encryption.String(), Signing: d.signing.String(), Grains: d.autosignGrains(),
	}
	if offerChannel {
		req.Extension = extensionVersion
	}
	c.limit = maxClear
	payload, err := c.roundTrip(ctx, codec.Pack(value.DictOf("enc", "clear", "load", bind.Dict(req), "version", protocolVersion)), d.cfg.AuthTimeout)
	if err != nil {
		return nil, fmt.Errorf("signing in: %w", err)
	}
	c.limit = MaxMessage
	e, _ := parseEnvelope(payload)
	inner, err := unpackDict(e.sealed)
	if err != nil || inner.Text("nonce") != req.Nonce {
		answer, _ := codec.UnpackWire(payload)
		return nil, fmt.Errorf("signing in: the master answered %.100s", value.Repr(answer))
	}
	if verdict, refused := inner.Lookup("ret"); refused {
		return nil, d.refusal(verdict, e)
	}
	master, err := d.trust(inner, e)
	if err != nil {
		return nil, err
	}
	return d.unwrapKeys(master, inner)
}

func (d *Dialer) autosignGrains() *value.Dict {
	if len(d.cfg.AutosignGrains) == 0 || d.Grains == nil {
		return nil
	}
	grains, offered := d.Grains(), value.NewDict(0)
	for _, name := range d.cfg.AutosignGrains {
		offered.Set(name, grains.Get(name))
	}
	return offered
}

func (d *Dialer) pinnedPath() string { return filepath.Join(d.cfg.PKIDir, PinnedKey) }

// refusal believes a rejection, which ends the minion, only from the master that it knows.
func (d *Dialer) refusal(verdict any, e envelope) error {
	switch verdict {
	case true:
		return ErrPending
	case false:
		if pinned, err := readPublic(d.pinnedPath()); err == nil && !d.signing.Verify(pinned, e.sealed, e.sig) {
			return fmt.Errorf("%w: a rejection is not signed by the key in %s", ErrUntrusted, d.pinnedPath())
		}
		return ErrRejected
	}
	return fmt.Errorf("%w: it answered %.40s", ErrPending, value.Repr(verdict))
}

func readPublic(path string) (*rsa.PublicKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := pki.ParsePublic(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return key, nil
}

// trust checks who signed the reply, and pins a key that is new.
func (d *Dialer) trust(inner *value.Dict, e envelope) (*rsa.PublicKey, error) {
	text := inner.Text("pub_key")
	offered, err := pki.ParsePublic(text)
	if err != nil || !d.signing.Verify(offered, e.sealed, e.sig) {
		return nil, fmt.Errorf("%w: its reply is not signed by its key", ErrUntrusted)
	}
	if err := errors.Join(d.checkFinger(text), d.checkVoucher(text, inner.Text("pub_sig"))); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	pinned, err := readPublic(d.pinnedPath())
	switch {
	case err == nil && pinned.Equal(offered):
		return offered, nil
	case errors.Is(err, fs.ErrNotExist) || d.cfg.VerifyMasterSign || d.cfg.OpenMode:
		return offered, pki.SavePublic(d.pinnedPath(), text)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	return nil, fmt.Errorf("%w: its key has changed; if that is intended, remove %s", ErrUntrusted, d.pinnedPath())
}

func (d *Dialer) checkFinger(public string) error {
	if d.cfg.MasterFinger == "" {
		return nil
	}
	finger, err := pki.Fingerprint(public, d.cfg.HashType)
	if err == nil && !strings.EqualFold(finger, strings.TrimSpace(d.cfg.MasterFinger)) {
		return fmt.Errorf("its key's fingerprint is %s, and master_finger is %s", finger, d.cfg.MasterFinger)
	}
	return err
}

func (d *Dialer) checkVoucher(public, signature string) error {
	if !d.cfg.VerifyMasterSign {
		return nil
	}
	if signature == "" {
		return errors.New("verify_master_pubkey_sign is on, but the master does not sign its key (master_sign_pubkey)")
	}
	path := filepath.Join(d.cfg.PKIDir, d.cfg.MasterSignKeyName+".pub")
	signer, err := readPublic(path)
	if err == nil && !pki.VerifyPublic(signer, public, signature) {
		return fmt.Errorf("its key is not signed by %s", path)
	}
	return err
}

func (d *Dialer) unwrapKeys(master *rsa.PublicKey, inner *value.Dict) (*admission, error) {
	var failed error
	unwrap := func(field string) []byte {
		secret, err := d.encryption.Unwrap(d.key.Private, bytesOf(inner.Get(field)))
		if err != nil {
			failed = fmt.Errorf("signing in: the reply has no usable %s key; the master must speak protocol version 3", field)
		}
		return secret
	}
	admitted := &admission{master: master, publishPort: int(inner.Int("publish_port"))}
	if inner.Int(extension) == extensionVersion {
		if inner.Text("id") != d.cfg.ID {
			return nil, fmt.Errorf("%w: its reply is for another minion", ErrUntrusted)
		}
		admitted.channelKey, admitted.cluster = unwrap("channel"), inner.Text("cluster")
		return admitted, failed
	}
	shared, session := unwrap("aes"), unwrap("session")
	if failed != nil {
		return nil, failed
	}
	if !pki.VerifyX931(master, keyDigest(string(shared)), bytesOf(inner.Get("sig"))) {
		return nil, fmt.Errorf("%w: the broadcast key is not signed by it", ErrUntrusted)
	}
	admitted.shared, failed = pki.ParseCrypticle(string(shared))
	var err error
	admitted.session, err = pki.ParseCrypticle(string(session))
	return admitted, errors.Join(failed, err)
}
