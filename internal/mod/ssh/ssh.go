// Package ssh manages authorized_keys and known_hosts files.
package ssh

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/state"
)

// Module is the ssh execution module, with the ssh_auth and ssh_known_hosts states.
type Module struct {
	files *fileserver.Client
	// editing keeps two jobs from losing each other's change.
	editing sync.Mutex
}

// New returns the module.
func New(files *fileserver.Client) *Module { return &Module{files: files} }

// Funcs lists the execution functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("ssh.auth_keys", "Return a user's authorized keys.", authKeys),
		fn.Def("ssh.set_auth_key", "Authorize a key: 'new', 'replace' or 'no change'.", m.setAuthKey),
		fn.Def("ssh.rm_auth_key", "Withdraw a key.", m.removeAuthKey),
		fn.Def("ssh.get_known_host_entries", "Return a host's known keys, or None.", getKnownHost),
		fn.Def("ssh.recv_known_host_entries", "Ask a host for its keys, with ssh-keyscan.", func(ctx context.Context, _ fn.Call, a scanArgs) ([]hostKey, error) {
			return a.scan(ctx, a.Hostname)
		}),
	}
}

// States lists the state functions.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("ssh_auth.present", "Keep a key in a user's authorized_keys.", m.authPresent),
		state.Def("ssh_auth.absent", "Keep a key out of a user's authorized_keys.", m.authAbsent),
		state.Def("ssh_auth.manage", "Keep exactly these keys in a user's authorized_keys.", m.authManage),
		state.Def("ssh_known_hosts.present", "Keep a host's key in a known_hosts file.", m.hostPresent),
		state.Def("ssh_known_hosts.absent", "Keep a host out of a known_hosts file.", m.hostAbsent),
	}
}

// fingerprint is a key's digest as pairs of hexadecimal digits.
func fingerprint(key, hashType string) (string, error) {
	blob, err := base64.StdEncoding.DecodeString(key)
	if err != nil {
		return "", err
	}
	digest, err := fileserver.NewHash(cmp.Or(strings.ToLower(hashType), "sha256"))
	if err != nil {
		return "", fmt.Errorf("The fingerprint_hash_type %s is not supported.", hashType)
	}
	digest.Write(blob)
	return strings.ReplaceAll(fmt.Sprintf("% x", digest.Sum(nil)), " ", ":"), nil
}

func isBase64(key string) bool {
	_, err := base64.StdEncoding.DecodeString(key)
	return err == nil && key != "" && !strings.ContainsAny(key, "\r\n")
}

func isKeyType(word string) bool {
	word = strings.TrimPrefix(word, "sk-")
	return strings.HasPrefix(word, "ssh-") || strings.HasPrefix(word, "ecdsa-") || strings.HasPrefix(word, "rsa-sha2-")
}

// ownType is the type that a key's data starts with, or "". sshd ignores a line that gives another.
func ownType(key string) string {
	blob, _ := base64.StdEncoding.DecodeString(key)
	if len(blob) < 4 {
		return ""
	}
	name := string(blob[4:][:min(binary.BigEndian.Uint32(blob), uint32(len(blob)-4))])
	if !isKeyType(name) {
		return ""
	}
	return name
}

// keyType gives the full name for a short one such as "rsa".
func keyType(enc string) (string, error) {
	full := cmp.Or(map[string]string{
		"r": "ssh-rsa", "rsa": "ssh-rsa", "d": "ssh-dss", "dsa": "ssh-dss", "dss": "ssh-dss",
		"e": "ecdsa-sha2-nistp256", "ecdsa": "ecdsa-sha2-nistp256", "ed25519": "ssh-ed25519",
	}[enc], enc)
	if !isKeyType(full) || len(strings.Fields(full)) != 1 {
		return "", fmt.Errorf("Incorrect encryption key type '%s'.", enc)
	}
	return strings.TrimSpace(full), nil
}
