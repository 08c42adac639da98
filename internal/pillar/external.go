package pillar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"brine/internal/codec"
	"brine/internal/host/run"
	"brine/internal/value"
)

// commandTimeout bounds one external pillar's command.
const commandTimeout = 5 * time.Minute

// addExternal merges in each source of ext_pillar. One that fails is an error,
// so that no state runs on a pillar with a part missing.
func (c *compilation) addExternal(pillar *value.Dict) {
	for _, entry := range c.cfg.ExtPillar {
		for kind, options := range entry.Named() {
			if slices.Contains(c.cfg.ExcludeExtPillar, kind) {
				continue
			}
			data, err := c.external(kind, options)
			if err != nil {
				c.failf("Failed to load ext_pillar %s: %v", kind, err)
			}
			c.merge(pillar, data)
		}
	}
}

func parserOf(kind string) func(string) (any, error) {
	return map[string]func(string) (any, error){"cmd_json": codec.LoadJSON, "cmd_yaml": codec.LoadYAML}[kind]
}

// HasExternal reports whether a kind of external pillar is supported.
func HasExternal(kind string) bool { return parserOf(kind) != nil }

// external runs one source. Its errors go to the minion, so they never quote the command or its output.
func (c *compilation) external(kind string, options any) (*value.Dict, error) {
	load := parserOf(kind)
	if load == nil {
		return nil, errors.New("only cmd_json and cmd_yaml are supported")
	}
	command, err := commandFor(options, c.ID)
	if err != nil {
		return nil, err
	}
	ran, err := run.Cmd{Argv: []string{"/bin/sh", "-c", command}, KeepLocale: true, Timeout: commandTimeout}.Run(c.ctx)
	switch {
	case errors.Is(err, run.ErrTimeout):
		return nil, run.ErrTimeout
	case err != nil:
		return nil, errors.New("the command could not be run to its end")
	case ran.Truncated:
		return nil, errors.New("the command's output is too large")
	case strings.TrimSpace(ran.Stdout) == "" && ran.Code == 0:
		return nil, nil
	}
	parsed, err := load(ran.Stdout)
	data, isMapping := parsed.(*value.Dict)
	if err != nil || !isMapping && (parsed != nil || ran.Code != 0) {
		return nil, fmt.Errorf("the command exited with %d and did not print a mapping", ran.Code)
	}
	return data, nil
}

// commandFor puts the minion's id in place of %s. How the command quotes it is
// unknown, so only an id that is plain text in any quoting is let in.
func commandFor(options any, id string) (string, error) {
	switch written := options.(type) {
	case *value.Dict:
		options = written.Get("command")
	case *value.List:
		if written.Len() == 1 {
			options = written.At(0)
		}
	}
	command, ok := options.(string)
	if !ok {
		return "", errors.New("the option must be a command")
	}
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@:+,", r)
	}
	if strings.Contains(command, "%s") && (strings.HasPrefix(id, "-") || strings.ContainsFunc(id, special)) {
		return "", errors.New("the minion's id holds characters that are not safe in a command")
	}
	return strings.ReplaceAll(command, "%s", id), nil
}
