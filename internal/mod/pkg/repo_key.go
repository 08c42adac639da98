package pkg

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/pkgmgr"
	"brine/internal/host/run"
)

const armorStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// saveKey writes the source's signing key as a file, which every release of apt reads. apt-key is gone from the newest.
func (m *Module) saveKey(ctx context.Context, call fn.Call, a repoArgs, source pkgmgr.Source) error {
	if !a.hasKey() {
		return nil
	}
	key, err := m.fetchKey(ctx, call, a)
	if err != nil {
		return err
	}
	packets, err := dearmor(key)
	if err != nil {
		return err
	}
	path := source.Keyring()
	if path == "" {
		path = m.trustedKeyPath(fmt.Sprintf("%.8x", sha256.Sum256(packets)))
		if len(a.Keyid) > 0 {
			path = m.trustedKeyPath(a.Keyid...)
		}
	}
	if filepath.Ext(path) != ".asc" { // apt goes by the extension
		key = packets
	} else if !strings.Contains(string(key), armorStart) {
		return fmt.Errorf("%s needs an ASCII-armored key, and this one is binary", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, key, atomicfile.Options{Mode: new(uint32(0o644))})
}

func (m *Module) trustedKeyPath(ids ...string) string {
	return filepath.Join(m.aptDir(), "trusted.gpg.d", "salt-"+strings.NewReplacer("/", "", " ", "").Replace(strings.Join(ids, "-"))+".gpg")
}

func (m *Module) fetchKey(ctx context.Context, call fn.Call, a repoArgs) ([]byte, error) {
	if a.KeyText != "" {
		return []byte(a.KeyText), nil
	} else if a.KeyURL == "" {
		return receiveKeys(ctx, a.Keyserver, a.Keyid)
	}
	path, err := m.files.Fetch(ctx, call, strings.TrimSpace(a.KeyURL), fileserver.FetchOptions{Saltenv: call.Saltenv})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func receiveKeys(ctx context.Context, server string, ids []string) ([]byte, error) {
	home, err := os.MkdirTemp("", "salt-gpg")
	if err != nil {
		return nil, err
	}
	defer func() {
		_, _ = run.Output(context.WithoutCancel(ctx), "gpgconf", "--homedir", home, "--kill", "all") // they also end with their directory
		_ = os.RemoveAll(home)
	}()
	if _, err := run.Output(ctx, append([]string{"gpg", "--batch", "--homedir", home, "--keyserver=" + server, "--recv-keys", "--"}, ids...)...); err != nil {
		return nil, fmt.Errorf("Error: key retrieval failed: %w", run.Plain(err))
	}
	key, err := run.Output(ctx, append([]string{"gpg", "--batch", "--homedir", home, "--armor", "--export", "--"}, ids...)...)
	return []byte(key), err
}

// removeKeys deletes what saveKey wrote for the IDs, or else what apt-key once did.
func (m *Module) removeKeys(ctx context.Context, ids []string) error {
	err := os.Remove(m.trustedKeyPath(ids...))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err = run.Operands("key ID", ids...); err == nil {
		_, err = run.Output(ctx, append([]string{"apt-key", "del"}, ids...)...)
	}
	return err
}

// dearmor returns the packets of a key in either form. It refuses anything else, such as an error page.
func dearmor(key []byte) (packets []byte, err error) {
	blocks := strings.Split(string(key), armorStart)[1:]
	if len(blocks) == 0 {
		packets = key
	}
	for _, block := range blocks {
		block, _, _ = strings.Cut(block, "-----END")
		var body strings.Builder
		for line := range strings.Lines(block) {
			// Neither a header nor the checksum is part of the data.
			if line = strings.TrimSpace(line); !strings.Contains(line, ":") && (len(line) != 5 || line[0] != '=') {
				body.WriteString(line)
			}
		}
		if packets, err = base64.StdEncoding.AppendDecode(packets, []byte(body.String())); err != nil {
			return nil, fmt.Errorf("the key's armor is damaged: %w", err)
		}
	}
	const newPublicKey, oldPublicKey = 0xc6, 0x98 // RFC 9580, section 4.2
	if len(packets) == 0 || packets[0] != newPublicKey && packets[0]&^3 != oldPublicKey {
		return nil, errors.New("the key is not an OpenPGP public key")
	}
	return packets, nil
}
