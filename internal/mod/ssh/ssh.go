// Package ssh manages authorized_keys and known_hosts files.
package ssh

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/run"
	"brine/internal/host/user"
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

// keyFile is a file of keys, and whose it is if anyone's.
type keyFile struct {
	path  string
	owner *user.User
}

// locate finds a file as sshd does: under the user's home, with %h, %u and %% replaced.
func locate(ctx context.Context, owner, config string) (keyFile, error) {
	if owner == "" {
		if !filepath.IsAbs(config) {
			return keyFile{}, errors.New(`If not specifying a "user", specify an absolute "config".`)
		}
		return keyFile{path: config}, nil
	}
	account, err := user.Lookup(ctx, owner)
	if err != nil {
		return keyFile{}, err
	}
	path := strings.NewReplacer("%%", "%", "%h", account.Home, "%u", owner).Replace(config)
	if !filepath.IsAbs(path) {
		path = filepath.Join(account.Home, path)
	}
	f := keyFile{path: filepath.Clean(path), owner: &account}
	return f, f.checkLinks()
}

// checkLinks keeps a user from aiming root's edit at another's file.
func (f keyFile) checkLinks() error {
	uid := func(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
	for path := f.path; path != filepath.Dir(path); path = filepath.Dir(path) {
		link, err := os.Lstat(path)
		if err != nil || link.Mode()&fs.ModeSymlink == 0 || uid(link) == 0 {
			continue
		}
		if target, err := os.Stat(path); err != nil || uid(target) != uid(link) {
			return fmt.Errorf("refusing to follow %s, a link to something that its owner does not own", path)
		}
	}
	return nil
}

// read gives nothing for a user that an earlier state has yet to create.
func read(ctx context.Context, owner, config string) ([]string, error) {
	f, err := locate(ctx, owner, config)
	if errors.Is(err, user.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return atomicfile.ReadLines(f.path)
}

// edit replaces a file's lines with what change makes of them.
func (m *Module) edit(ctx context.Context, owner, config string, change func([]string) []string) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	f, err := locate(ctx, owner, config)
	if err != nil {
		return err
	}
	lines, err := atomicfile.ReadLines(f.path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(f.path); err == nil {
		return atomicfile.WriteLines(f.path, change(lines), atomicfile.Options{})
	}
	return f.create(ctx, change(lines))
}

func (f keyFile) create(ctx context.Context, lines []string) error {
	dir, dirMode, opts := filepath.Dir(f.path), fs.FileMode(0o755), atomicfile.Options{Mode: new(uint32(0o644))}
	if f.owner != nil {
		if _, err := os.Stat(f.owner.Home); err != nil && strings.HasPrefix(f.path, f.owner.Home) {
			return err
		}
		if dirMode, opts.Mode = 0o700, new(uint32(0o600)); os.Geteuid() == 0 {
			opts.UID, opts.GID = &f.owner.UID, &f.owner.GID
		}
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	err := os.Mkdir(dir, dirMode)
	if err == nil && opts.UID != nil {
		err = os.Lchown(dir, *opts.UID, *opts.GID)
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = atomicfile.WriteLines(f.path, lines, opts)
	}
	if err == nil && run.Which("restorecon") != "" { // under SELinux, sshd reads only files of the right label
		_, err = run.Cmd{Argv: []string{"restorecon", dir, f.path}}.Run(ctx)
	}
	return err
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
