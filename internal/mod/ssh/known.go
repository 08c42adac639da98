package ssh

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/state"
	"brine/internal/value"
)

// hostKey is a line of known_hosts.
type hostKey struct {
	Hostname    string `salt:"hostname"`
	Key         string `salt:"key"`
	Enc         string `salt:"enc"`
	Fingerprint string `salt:"fingerprint,omitempty"`
}

// parseHostKey leaves out comments, and the @revoked and @cert-authority lines.
func parseHostKey(line string) (hostKey, bool) {
	fields := strings.Fields(line)
	if len(fields) < 3 || strings.ContainsAny(fields[0][:1], "#@") {
		return hostKey{}, false
	}
	return hostKey{Hostname: fields[0], Enc: fields[1], Key: fields[2]}, isBase64(fields[2])
}

// hashHost is OpenSSH's HashKnownHosts form.
func hashHost(salt []byte, address string) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(address))
	return "|1|" + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (k hostKey) names(address string) bool {
	if parts := strings.Split(k.Hostname, "|"); len(parts) == 4 {
		salt, _ := base64.StdEncoding.DecodeString(parts[2])
		return hashHost(salt, address) == k.Hostname
	}
	return slices.Contains(strings.Split(strings.ToLower(k.Hostname), ","), address)
}

type hostOptions struct {
	Enc      string `salt:"enc" doc:"The type of key."`
	Port     int    `salt:"port"`
	Hash     *bool  `salt:"hash_known_hosts" doc:"Hide the host's name. True by default."`
	Timeout  int    `salt:"timeout" default:"5"`
	HashType string `salt:"fingerprint_hash_type" doc:"sha256 by default."`
}

func (o hostOptions) address(host string) string {
	if o.Port != 0 && o.Port != 22 {
		return fmt.Sprintf("[%s]:%d", strings.ToLower(host), o.Port)
	}
	return strings.ToLower(host)
}

// written is the host's name as a new line has it.
func (o hostOptions) written(host string) string {
	if o.Hash != nil && !*o.Hash {
		return o.address(host)
	}
	return hashHost([]byte(rand.Text()[:sha1.Size]), o.address(host))
}

func (o hostOptions) keysIn(lines []string, host string) (keys []hostKey, err error) {
	for _, line := range lines {
		if k, ok := parseHostKey(line); ok && k.names(o.address(host)) {
			if k.Fingerprint, err = fingerprint(k.Key, o.HashType); err != nil {
				return nil, err
			}
			keys = append(keys, k)
		}
	}
	return keys, nil
}

type scanArgs struct {
	Hostname string `salt:"hostname,required"`
	hostOptions
}

func (o hostOptions) scan(ctx context.Context, host string) ([]hostKey, error) {
	if err := run.Operands("host name", host); err != nil {
		return nil, err
	}
	argv := []string{"ssh-keyscan", "-p", strconv.Itoa(cmp.Or(o.Port, 22)), "-T", strconv.Itoa(o.Timeout)}
	if o.Enc != "" {
		argv = append(argv, "-t", o.Enc)
	}
	result, err := run.Cmd{Argv: append(argv, host)}.Run(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := o.keysIn(strings.Split(result.Stdout, "\n"), host)
	for i := range keys {
		keys[i].Hostname = o.written(host)
	}
	return keys, err
}

type hostArgs struct {
	User        string `salt:"user" doc:"Whose file. Without one, the machine's."`
	Name        string `salt:"name,required,alias=hostname"`
	Config      string `salt:"config"`
	Key         string `salt:"key" doc:"The key itself, which needs enc. Otherwise the host is asked."`
	Fingerprint string `salt:"fingerprint" doc:"What the host's answer must match."`
	hostOptions
}

func (a hostArgs) config() string {
	if a.User == "" {
		return cmp.Or(a.Config, "/etc/ssh/ssh_known_hosts")
	}
	return cmp.Or(a.Config, ".ssh/known_hosts")
}

func (a hostArgs) stored(ctx context.Context) ([]hostKey, error) {
	lines, err := read(ctx, a.User, a.config())
	if err != nil {
		return nil, err
	}
	return a.keysIn(lines, a.Name)
}

func orNone(keys []hostKey) any {
	if len(keys) == 0 {
		return nil
	}
	return bind.From(keys)
}

func getKnownHost(ctx context.Context, _ fn.Call, a hostArgs) (any, error) {
	keys, err := a.stored(ctx)
	return orNone(keys), err
}

// replacing drops the host's keys of one type, or of all, and adds others.
func (a hostArgs) replacing(enc string, keys []hostKey) func([]string) []string {
	return func(lines []string) []string {
		lines = slices.DeleteFunc(lines, func(line string) bool {
			k, ok := parseHostKey(line)
			return ok && k.names(a.address(a.Name)) && (enc == "" || k.Enc == enc)
		})
		for _, k := range keys {
			lines = append(lines, k.Hostname+" "+k.Enc+" "+k.Key)
		}
		return lines
	}
}

func (m *Module) hostPresent(ctx context.Context, call fn.Call, a hostArgs) (plan state.Plan, err error) {
	switch {
	case a.Key != "" && a.Fingerprint != "":
		return plan, errors.New(`Specify either "key" or "fingerprint", not both.`)
	case a.Key != "" && a.Enc == "":
		return plan, errors.New(`Required argument "enc" if using "key" argument.`)
	case a.Key != "" && !isBase64(a.Key) || a.Name == "" || strings.ContainsAny(a.Name, " \t\r\n"):
		return plan, errors.New("The host's name or key is not valid")
	case a.Enc != "":
		if a.Enc, err = keyType(a.Enc); err != nil {
			return plan, err
		}
	}
	stored, err := a.stored(ctx)
	// Without a key or a fingerprint, any key of the right type will do: one that has changed is not to be trusted unseen.
	if err != nil || slices.ContainsFunc(stored, a.accepts) {
		if call.Test {
			return state.Unchanged("Host %s is already in %s", a.Name, a.config()), err
		}
		return state.Unchanged("%s already exists in %s", a.Name, a.config()), err
	}
	if plan.Comment = fmt.Sprintf("Key for %s is set to be added to %s", a.Name, a.config()); len(stored) > 0 {
		plan.Comment = fmt.Sprintf("Key for %s is set to be updated in %s", a.Name, a.config())
	}
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		keys, comment, err := a.obtain(ctx)
		if err == nil {
			err = m.edit(ctx, a.User, a.config(), a.replacing(a.Enc, keys))
		}
		if err != nil {
			return state.Done{}, err
		}
		if a.Key != "" {
			keys[0].Hostname = a.Name
		}
		return state.Done{Comment: comment, Changes: value.DictOf("old", orNone(stored), "new", orNone(keys))}, nil
	}
	return plan, nil
}

func (a hostArgs) accepts(k hostKey) bool {
	return cmp.Or(a.Key, k.Key) == k.Key && cmp.Or(a.Fingerprint, k.Fingerprint) == k.Fingerprint && cmp.Or(a.Enc, k.Enc) == k.Enc
}

// obtain returns the keys to save. A fingerprint vouches for its own key only.
func (a hostArgs) obtain(ctx context.Context) (keys []hostKey, comment string, err error) {
	if a.Key != "" {
		return []hostKey{{Hostname: a.written(a.Name), Enc: a.Enc, Key: a.Key}}, fmt.Sprintf("%s's key saved to %s (key: %s)", a.Name, a.config(), a.Key), nil
	}
	if keys, err = a.scan(ctx, a.Name); err != nil || len(keys) == 0 {
		return nil, "", cmp.Or(err, errors.New("Unable to receive remote host keys"))
	}
	switch keys = slices.DeleteFunc(keys, func(k hostKey) bool { return !a.accepts(k) }); {
	case len(keys) == 0:
		return nil, "", errors.New("Remote host public keys found but none of their fingerprints match the one you have provided")
	case a.Fingerprint != "":
		return keys, fmt.Sprintf("%s's key saved to %s (fingerprint: %s)", a.Name, a.config(), a.Fingerprint), nil
	case a.Enc != "":
		return keys, fmt.Sprintf("%s's %s key saved to %s (key: %s)", a.Name, a.Enc, a.config(), keys[0].Key), nil
	}
	return keys, fmt.Sprintf("%s's key(s) saved to %s", a.Name, a.config()), nil
}

func (m *Module) hostAbsent(ctx context.Context, _ fn.Call, a hostArgs) (state.Plan, error) {
	stored, err := a.stored(ctx)
	if len(stored) == 0 {
		return state.Unchanged("Host is already absent"), err
	}
	return state.Plan{Comment: fmt.Sprintf("Key for %s is set to be removed from %s", a.Name, a.config()), Apply: func(ctx context.Context) (state.Done, error) {
		if err := m.edit(ctx, a.User, a.config(), a.replacing("", nil)); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: fmt.Sprintf("%s was removed from %s", a.Name, a.config()), Changes: value.DictOf("old", orNone(stored), "new", nil)}, nil
	}}, nil
}
