package render

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"brine/internal/value"
)

const armorStart, armorEnd = "-----BEGIN PGP MESSAGE-----", "-----END PGP MESSAGE-----"

// decrypt replaces each PGP message in v's strings. It changes v's containers.
func (j *job) decrypt(v any) (_ any, err error) {
	switch t := v.(type) {
	case string:
		return j.decryptText(t)
	case *value.List:
		for i, item := range t.Items() {
			if item, err = j.decrypt(item); err != nil {
				return nil, err
			}
			t.Set(i, item)
		}
	case *value.Dict:
		for key, item := range t.All() {
			if item, err = j.decrypt(item); err != nil {
				return nil, fmt.Errorf("%s: %w", value.Str(key), err)
			}
			t.Set(key, item)
		}
	}
	return v, nil
}

func (j *job) decryptText(text string) (string, error) {
	var out strings.Builder
	for seen := false; ; seen = true {
		before, rest, _ := strings.Cut(text, armorStart)
		body, after, found := strings.Cut(rest, armorEnd)
		if !found && seen { // a block scalar and echo both end a secret with a line break
			return strings.TrimRight(out.String()+text, "\n"), nil
		} else if !found {
			return text, nil
		}
		message := armorStart + strings.ReplaceAll(body, `\n`, "\n") + armorEnd
		plain, err := j.gpg(message)
		if err != nil && !j.opts.GPGMayFail {
			return "", err
		} else if err != nil {
			j.opts.Log.Warn("a message stays encrypted", "file", j.req.name(), "err", err)
			plain = message
		}
		out.WriteString(before + plain)
		text = after
	}
}

// gpg runs the program, because only it reads the keyring and agent that Salt's keys are in.
func (j *job) gpg(message string) (string, error) {
	home := j.opts.GPGKeyDir
	if home == "" {
		home = filepath.Join(filepath.Dir(j.call.Opts.Text("conf_file")), "gpgkeys")
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(j.ctx, "gpg", "--homedir", home, "--no-tty", "--batch", "--decrypt")
	cmd.Stdin, cmd.Stderr = strings.NewReader(message), &complaint
	plain, err := cmd.Output()
	if len(plain) == 0 && err != nil { // a signature that cannot be checked fails gpg, but not the decryption
		return "", fmt.Errorf("could not decrypt a PGP message: %w: %s", err, strings.TrimSpace(complaint.String()))
	}
	return string(plain), nil
}
