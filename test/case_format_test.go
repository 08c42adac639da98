package test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"brine/internal/host/run"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// section is one file of a recorded case.
type section struct {
	name  string
	attrs map[string]string
	data  string
}

func (s section) has(attr string) bool {
	_, ok := s.attrs[attr]
	return ok
}

func readCase(path string) (sections []section) {
	for _, file := range must(txtar.ParseFile(path)).Files {
		words := strings.Fields(file.Name)
		s := section{words[0], map[string]string{}, string(file.Data)}
		for _, word := range words[1:] {
			key, text, _ := strings.Cut(word, "=")
			s.attrs[key] = text
		}
		switch {
		case s.has("base64"):
			s.data = string(must(base64.StdEncoding.DecodeString(s.data)))
		case s.has("quoted"):
			must(0, json.Unmarshal(file.Data, &s.data))
		case s.has("noeol"):
			s.data = strings.TrimSuffix(s.data, "\n")
		}
		sections = append(sections, s)
	}
	return sections
}

type command struct {
	line    string
	args    []string
	ordered bool
	words   []string
}

func readCommands(text string) (commands []command) {
	for line := range strings.Lines(text) {
		words := must(run.Split(line))
		if len(words) == 0 {
			continue
		}
		if line[0] != ' ' {
			commands = append(commands, command{line: strings.TrimSpace(line), args: words})
			continue
		}
		switch last := &commands[len(commands)-1]; words[0] {
		case "ordered":
			last.ordered = true
		case "ignore":
			// The recorded answer has the wildcard under these keys.
		default:
			last.words = append(last.words, words[1:]...)
		}
	}
	return commands
}

// sandbox is the temporary root of one case.
type sandbox struct {
	root, work       string
	expand, contract func(string) string
}

func newSandbox(t *testing.T) sandbox {
	root := must(filepath.EvalSymlinks(t.TempDir()))
	for _, name := range []string{"conf", "home", "pillar", "states", "sys", "tmp", "work"} {
		must(0, os.Mkdir(filepath.Join(root, name), 0o755))
	}
	work, me := root+"/work", must(user.Current())
	group := must(user.LookupGroupId(me.Gid)).Name
	return sandbox{root, work,
		strings.NewReplacer("@WORK@", work, "@ROOT@", root, "@USER@", me.Username, "@GROUP@", group).Replace,
		strings.NewReplacer(work, "@WORK@", root, "@ROOT@", "owned by "+me.Username+":"+group, "owned by @USER@:@GROUP@").Replace,
	}
}

func (b sandbox) write(s section) {
	path := filepath.Join(b.root, s.name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	switch {
	case s.has("link"):
		must(0, os.Symlink(b.expand(s.attrs["link"]), path))
		return
	case strings.HasSuffix(s.name, "/"):
		must(0, os.MkdirAll(path, 0o755))
	default:
		must(0, os.WriteFile(path, []byte(b.expand(s.data)), 0o644))
	}
	if s.has("mode") {
		must(0, syscall.Chmod(path, uint32(must(strconv.ParseUint(s.attrs["mode"], 8, 32)))))
	}
}

// describe is a work file in a form that compares.
func describe(mode, link, data string) string {
	return cmp.Or(link, fmt.Sprintf("mode %s\n%s", mode, data))
}

func (b sandbox) snapshot() map[string]string {
	files := map[string]string{}
	must(0, filepath.WalkDir(b.work, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == b.work {
			return err
		}
		name, mode := path[len(b.work)+1:], modeOf(must(entry.Info()))
		switch {
		case entry.Type()&fs.ModeSymlink != 0:
			files[name] = describe("", b.contract(must(os.Readlink(path))), "")
		case entry.IsDir():
			files[name+"/"] = describe(mode, "", "")
		case entry.Type().IsRegular():
			files[name] = describe(mode, "", b.contract(string(must(os.ReadFile(path)))))
		default:
			files[name] = describe(mode, "", "")
		}
		return nil
	}))
	return files
}

func modeOf(info fs.FileInfo) string {
	return fmt.Sprintf("%04o", info.Sys().(*syscall.Stat_t).Mode&0o7777)
}
