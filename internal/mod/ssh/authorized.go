package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/state"
	"brine/internal/value"
)

// authKey is a line of authorized_keys.
type authKey struct {
	options, enc, key, comment string
}

// cutWord splits at the first blank outside double quotes.
func cutWord(text string) (word, rest string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ' ' || c == '\t'):
			return text[:i], strings.TrimSpace(text[i:])
		}
	}
	return text, ""
}

func parseAuthKey(line string) (k authKey, ok bool) {
	first, rest := cutWord(strings.TrimSpace(line))
	if k.enc = first; !isKeyType(first) {
		k.options = first
		k.enc, rest = cutWord(rest)
	}
	k.key, k.comment = cutWord(rest)
	return k, !strings.HasPrefix(first, "#") && isKeyType(k.enc) && isBase64(k.key)
}

func (k authKey) String() string {
	return strings.TrimLeft(k.options+" "+k.enc+" "+k.key+" "+k.comment, " ")
}

func (k authKey) isOn(line string) bool {
	other, ok := parseAuthKey(line)
	return ok && other.key == k.key
}

// due is what the lines need for the key to be in them: "add", "update" or "".
// sshd tries every line, so a second one without the key's restrictions counts.
func (k authKey) due(lines []string) string {
	due := "add"
	for _, line := range lines {
		if current, ok := parseAuthKey(line); ok && current == k {
			due = ""
		} else if ok && current.key == k.key {
			return "update"
		}
	}
	return due
}

func authorizing(keys []authKey) func([]string) []string {
	return func(lines []string) []string {
		for _, k := range keys {
			if i := slices.IndexFunc(lines, k.isOn); i >= 0 {
				lines = slices.Insert(slices.DeleteFunc(lines, k.isOn), i, k.String())
			} else {
				lines = append(lines, k.String())
			}
		}
		return lines
	}
}

func withdrawing(keys []authKey) func([]string) []string {
	return func(lines []string) []string {
		for _, k := range keys {
			lines = slices.DeleteFunc(lines, k.isOn)
		}
		return lines
	}
}

type fileArgs struct {
	Config   string `salt:"config" default:".ssh/authorized_keys" doc:"Absolute, or under the user's home. %u and %h are the user and the home."`
	HashType string `salt:"fingerprint_hash_type"`
}

type keyArgs struct {
	Enc     string   `salt:"enc" doc:"The type of key. By default the one that the key itself names, or else ssh-rsa."`
	Comment string   `salt:"comment"`
	Options []string `salt:"options"`
	fileArgs
}

// key reads a whole line, or a bare key with an optional comment.
func (a keyArgs) key(text string) (k authKey, err error) {
	k, whole := parseAuthKey(text)
	if !whole {
		k = authKey{}
		k.key, k.comment = cutWord(strings.TrimSpace(text))
		k.enc, err = keyType(cmp.Or(a.Enc, ownType(k.key), "ssh-rsa"))
	}
	k.options, k.comment = cmp.Or(k.options, strings.Join(a.Options, ",")), cmp.Or(k.comment, strings.TrimSpace(a.Comment))
	if again, ok := parseAuthKey(k.String()); err == nil && (!ok || again != k || strings.ContainsAny(k.String(), "\r\n")) {
		err = errors.New("Invalid public ssh key, most likely has spaces or invalid syntax")
	}
	return k, err
}

type userArgs struct {
	User string `salt:"user,required"`
	fileArgs
}

func authKeys(ctx context.Context, _ fn.Call, a userArgs) (*value.Dict, error) {
	lines, err := read(ctx, a.User, a.Config)
	keys := value.NewDict(len(lines))
	for _, line := range lines {
		if k, ok := parseAuthKey(line); ok {
			digest, err := fingerprint(k.key, a.HashType)
			if err != nil {
				return nil, err
			}
			options := strings.FieldsFunc(k.options, func(r rune) bool { return r == ',' })
			keys.Set(k.key, value.DictOf("enc", k.enc, "comment", k.comment, "options", value.ListFrom(options), "fingerprint", digest))
		}
	}
	return keys, err
}

type setArgs struct {
	User string `salt:"user,required"`
	Key  string `salt:"key,required"`
	keyArgs
}

func (m *Module) setAuthKey(ctx context.Context, _ fn.Call, a setArgs) (string, error) {
	k, badKey := a.key(a.Key)
	lines, err := read(ctx, a.User, a.Config)
	if err = cmp.Or(badKey, err); err != nil || k.due(lines) == "" {
		return "no change", err
	}
	return map[string]string{"add": "new", "update": "replace"}[k.due(lines)], m.edit(ctx, a.User, a.Config, authorizing([]authKey{k}))
}

type removeArgs struct {
	User string `salt:"user,required"`
	Key  string `salt:"key,required"`
	fileArgs
}

func (m *Module) removeAuthKey(ctx context.Context, _ fn.Call, a removeArgs) (string, error) {
	k := authKey{key: a.Key}
	if lines, err := read(ctx, a.User, a.Config); err != nil || k.due(lines) == "add" {
		return "Key not present", err
	}
	return "Key removed", m.edit(ctx, a.User, a.Config, withdrawing([]authKey{k}))
}

type authArgs struct {
	Name   string `salt:"name,required" doc:"The key, alone or as a whole line."`
	User   string `salt:"user,required"`
	Source string `salt:"source" doc:"A file of keys, in place of name."`
	keyArgs
}

// survey returns a state's keys, what its comments call them, and the file's lines.
func (m *Module) survey(ctx context.Context, call fn.Call, a authArgs) (keys []authKey, name string, lines []string, err error) {
	if lines, err = read(ctx, a.User, a.Config); err != nil {
		return nil, "", nil, err
	} else if a.Source == "" {
		k, err := a.key(a.Name)
		return []authKey{k}, k.key, lines, err
	}
	path, err := m.files.Fetch(ctx, call, a.Source, fileserver.FetchOptions{Saltenv: call.Saltenv})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil, fmt.Errorf("Failed to add the ssh key. Source file %s is missing", fileserver.Redact(a.Source))
	} else if err != nil {
		return nil, "", nil, err
	}
	listed, err := atomicfile.ReadLines(path)
	for _, line := range listed {
		if k, ok := parseAuthKey(line); ok {
			k.options = cmp.Or(strings.Join(a.Options, ","), k.options)
			keys = append(keys, k)
		}
	}
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("No keys detected in %s. Is file properly formatted?", fileserver.Redact(a.Source))
	}
	return keys, a.Name, lines, err
}

func (m *Module) authPresent(ctx context.Context, call fn.Call, a authArgs) (state.Plan, error) {
	keys, name, lines, err := m.survey(ctx, call, a)
	forecast, verb, change := "", "added", "New"
	for _, k := range keys {
		if due := k.due(lines); due != "" {
			if forecast += "Set to " + due + ": " + k.key + "\n"; due == "update" {
				verb, change = "updated", "Updated"
			}
		}
	}
	switch {
	case forecast == "" && call.Test && a.Source != "":
		return state.Unchanged("All host keys in file %s are already present", a.Source), err
	case forecast == "":
		return state.Unchanged("The authorized host key %s is already present for user %s", name, a.User), err
	case a.Source == "":
		forecast = fmt.Sprintf("Key %s for user %s is set to be %s", name, a.User, verb)
	}
	return state.Plan{Comment: forecast, Apply: func(ctx context.Context) (state.Done, error) {
		if err := m.edit(ctx, a.User, a.Config, authorizing(keys)); err != nil {
			const comment = "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?"
			return state.Done{Comment: comment, Failed: true, Warnings: []string{err.Error()}}, nil
		}
		return state.Done{Comment: fmt.Sprintf("The authorized host key %s for user %s was %s", name, a.User, verb), Changes: value.DictOf(name, change)}, nil
	}}, err
}

func (m *Module) authAbsent(ctx context.Context, call fn.Call, a authArgs) (state.Plan, error) {
	keys, name, lines, err := m.survey(ctx, call, a)
	forecast := ""
	for _, k := range keys {
		if k.due(lines) != "add" {
			forecast += "Set to remove: " + k.key + "\n"
		}
	}
	switch {
	case forecast == "" && !call.Test:
		return state.Unchanged("Key not present"), err
	case forecast == "" && a.Source != "":
		return state.Unchanged("All host keys in file %s are already absent", a.Source), err
	case forecast == "":
		return state.Unchanged("Key is already absent"), err
	case a.Source == "":
		forecast = fmt.Sprintf("Key %s for user %s is set for removal", name, a.User)
	}
	return state.Plan{Comment: forecast, Apply: func(ctx context.Context) (state.Done, error) {
		if err := m.edit(ctx, a.User, a.Config, withdrawing(keys)); err != nil {
			return state.Done{}, err
		}
		return state.Done{Comment: "Key removed", Changes: value.DictOf(name, "Removed")}, nil
	}}, err
}

type manageArgs struct {
	Name string   `salt:"name" doc:"Has no effect."`
	Keys []string `salt:"ssh_keys,required"`
	User string   `salt:"user,required"`
	keyArgs
	Source bind.Unsupported `salt:"source"`
}

func (m *Module) authManage(ctx context.Context, _ fn.Call, a manageArgs) (state.Plan, error) {
	lines, err := read(ctx, a.User, a.Config)
	var wanted, unwanted []authKey
	var kept, forecast []string
	changes := value.NewDict(0)
	for _, text := range a.Keys {
		k, err := a.key(text)
		if err != nil {
			return state.Plan{}, err
		}
		if wanted = append(wanted, k); k.due(lines) == "" {
			kept = append(kept, fmt.Sprintf("The authorized host key %s is already present for user %s", k.key, a.User))
			continue
		}
		words := map[string][2]string{"add": {"New", "added"}, "update": {"Updated", "updated"}}[k.due(lines)]
		changes.Set(k.key, words[0])
		forecast = append(forecast, fmt.Sprintf("Key %s for user %s is set to be %s", k.key, a.User, words[1]))
	}
	for _, line := range lines {
		if k, ok := parseAuthKey(line); ok && !slices.ContainsFunc(wanted, func(w authKey) bool { return w.key == k.key }) {
			unwanted, forecast = append(unwanted, k), append(forecast, k.key+" Key set for removal")
			changes.Set(k.key, "Key removed")
		}
	}
	plan := state.Plan{Comment: strings.Join(append(forecast, kept...), "\n")}
	if changes.Len() > 0 {
		plan.Apply = func(ctx context.Context) (state.Done, error) {
			both := func(lines []string) []string { return authorizing(wanted)(withdrawing(unwanted)(lines)) }
			if err := m.edit(ctx, a.User, a.Config, both); err != nil {
				return state.Done{}, err
			}
			return state.Done{Comment: strings.Join(kept, "\n"), Changes: changes}, nil
		}
	}
	return plan, err
}
