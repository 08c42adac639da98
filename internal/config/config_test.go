package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/value"
)

func dirWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "@DIR@", dir)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLaterFilesAndFlagsWinButReactorListsAddUp(t *testing.T) {
	dir := dirWith(t, map[string]string{
		"master":            "root_dir: @DIR@\ncachedir: /cache\nuser: a\nlog_level: info\ninclude: more/*\nreactor: [a: [a.sls]]\nnodegroups: {main: x}",
		"master.d/1.conf":   "user: b\nreactor: [b: [b.sls]]\nnodegroups: {one: x}",
		"master.d/2.conf":   "reactor: [c: [c.sls]]\nnodegroups: {two: x}\ninclude: 2.conf",
		"master.d/2.conf~":  "user: backup",
		"master.d/.#3.conf": "{",
		"more/x":            "user: c\nlog_level: debug",
	})
	cfg, err := LoadMaster(dir, value.DictOf("log_level", "error"))
	if err != nil {
		t.Fatal(err)
	}
	got := value.ListOf(cfg.User, cfg.LogLevel, cfg.ReactorRules, cfg.Nodegroups.Keys(), cfg.CacheDir[len(dir):], cfg.Opts.Text("pki_dir")[len(dir):]).String()
	if want := "['c', 'error', [{'a': ['a.sls']}, {'b': ['b.sls']}, {'c': ['c.sls']}], ['one', 'two'], '/cache', '/etc/salt/pki/master']"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"id: é\n", "\ufeffid: é", "---\r\n\r\nid: é  \r\n", "# note\nid: é\n\n\n"} {
		dir := dirWith(t, map[string]string{"minion": "", "minion.d/empty.conf": "# nothing\n", "minion.d/id.conf": text})
		if cfg, err := LoadMinion(dir, nil); err != nil || cfg.ID != "é" || len(cfg.Warnings) > 0 {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMistakesNameFileLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"user: a\nret_port: many":           "x.conf:2: ret_port",
		"user: a\nfile_roots:\n\tbase: [x]": "x.conf:3: ",
		"- a\n- b":                          "x.conf:1: ",
		"\n\nssl: {certfile: x}":            "x.conf:3: ssl restricts access",
		"user: a\nintreface: 127.0.0.1":     "x.conf:2: unknown option intreface; did you mean interface?",
		"engines: [reactor, slack: {}]":     "x.conf:1: Brine does not support the engine slack",
		"syndic_master: x":                  "x.conf:1: Brine does not support syndic_master",
	} {
		cfg, err := LoadMaster(dirWith(t, map[string]string{"master.d/x.conf": text}), nil)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = strings.Join(cfg.Warnings, "\n")
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAGuessedIDIsKept(t *testing.T) {
	dir := dirWith(t, map[string]string{"minion": "root_dir: @DIR@"})
	cfg, err := LoadMinion(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	cfg.ID = "renamed-since"
	if err := cfg.RememberID(); err != nil {
		t.Fatal(err)
	}
	if again, err := LoadMinion(dir, nil); err != nil || again.ID != "renamed-since" {
		t.Errorf("the id is %q, %v", again.ID, err)
	}
}

func TestNoOptionWithAFieldIsAlsoListedAsLacking(t *testing.T) {
	for word := range strings.FieldsSeq(restricting + unsupported + pythonTuning) {
		if isOption(word) {
			t.Errorf("%s has a field", word)
		}
	}
}

func TestAReloadThatCannotListTheDropInsFails(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can list any directory")
	}
	dir := dirWith(t, map[string]string{"master.d/reactor.conf": "reactor: [a: [a.sls]]"})
	cfg, err := LoadMaster(dir, nil)
	if err := errors.Join(err, os.Chmod(dir+"/master.d", 0o100)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Chmod(dir+"/master.d", 0o700) }()
	if _, err := cfg.Reload(); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
