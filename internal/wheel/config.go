package wheel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/runner"
	"brine/internal/value"
)

func (m *Module) values(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	cfg, err := m.Config.Reload()
	if err != nil {
		return nil, err
	}
	return runner.PublicOptions(cfg.Opts), nil
}

type applyArgs struct {
	Key   string `salt:"key,required"`
	Value any    `salt:"value,required"`
}

func (m *Module) apply(_ context.Context, _ fn.Call, a applyArgs) (any, error) {
	m.editing.Lock()
	defer m.editing.Unlock()
	path := filepath.Join(m.Config.Dir, "master")
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return nil, m.replace(path, withOption(string(before), a.Key, a.Value))
}

// withOption sets one top-level key in a file's text, and leaves the other keys and their comments as they are.
func withOption(text, key string, v any) string {
	entry := codec.DumpYAML(value.DictOf(key, v), codec.YAMLOptions{})
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	starts := codec.KeyLines(text)
	first, present := starts[key]
	if !present {
		return text + entry
	}
	lines := slices.Collect(strings.Lines(text))
	end := len(lines)
	for _, start := range starts {
		if start > first {
			end = min(end, start-1)
		}
	}
	for end > first && (strings.TrimSpace(lines[end-1]) == "" || strings.HasPrefix(lines[end-1], "#")) {
		end--
	}
	return strings.Join(slices.Replace(lines, first-1, end, entry), "")
}

type updateArgs struct {
	FileName string      `salt:"file_name,required" doc:"The name in master.d, less .conf."`
	Contents *value.Dict `salt:"yaml_contents,required"`
}

func (m *Module) updateConfig(_ context.Context, _ fn.Call, a updateArgs) (fn.Result, error) {
	name := a.FileName + ".conf"
	if strings.ContainsAny(name, "/\\\x00") {
		return fn.Result{Value: "Invalid path", Retcode: 1}, nil
	}
	m.editing.Lock()
	defer m.editing.Unlock()
	dir := filepath.Join(m.Config.Dir, "master.d")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fn.Result{}, err
	}
	return fn.Result{Value: "Wrote " + name}, m.replace(filepath.Join(dir, name), codec.DumpYAML(a.Contents, codec.YAMLOptions{}))
}

// replace writes a configuration file, and undoes that if the master could not start with it.
func (m *Module) replace(path, text string) error {
	before, readErr := os.ReadFile(path)
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		return readErr
	}
	if err := atomicfile.Write(path, []byte(text), atomicfile.Options{Perm: 0o640}); err != nil {
		return err
	}
	_, err := m.Config.Reload()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("nothing was changed, because the master could not start with it: %w", err)
	if readErr != nil {
		return errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, atomicfile.Write(path, before, atomicfile.Options{}))
}
