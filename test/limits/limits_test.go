//go:build limits

// Package limits gives the real binaries input past each limit, under a cap on
// memory and processor time. The race detector would exceed both by itself.
package limits

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"brine/test/harness"
)

// capped allows 1 GiB of memory and 20 s of processor time.
func capped(cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -d 1048576 && ulimit -t 20 && exec "$@"`, "sh"}, cmd.Args...)
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLab(t *testing.T, files map[string]string) *harness.Lab {
	lab, err := harness.NewLab(t.TempDir(), harness.Bin(t))
	must(t, err)
	t.Cleanup(func() { must(t, lab.Close()) })
	for path, text := range files {
		must(t, lab.Write(path, text))
	}
	return lab
}

func expect(t *testing.T, cmd *exec.Cmd, words ...string) {
	t.Helper()
	output, _ := capped(cmd).CombinedOutput()
	t.Logf("%v of processor time", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	if !cmd.ProcessState.Exited() || len(output) > 64<<10 {
		t.Fatalf("%v, after %d bytes: %.400s", cmd.ProcessState, len(output), output)
	}
	for _, word := range words {
		if !strings.Contains(string(output), word) {
			t.Errorf("want %q in: %.600s", word, output)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	return text
}

const (
	endless    = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
	slowRegexp = `(?=(a+)+$)`
)

func forever(body string) string {
	return "{% set n = namespace(v='ab', l=[1]) %}{% for a in range(99999) %}{% for b in range(99999) %}" + body + "{% endfor %}{% endfor %}"
}

func TestRunawayFilesEndInAnErrorThatNamesThem(t *testing.T) {
	brackets := strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000)
	for name, c := range map[string]struct{ text, cause string }{
		"endless loop":       {endless, "steps"},
		"loop of calls":      {forever("{% do salt['grains.items']() %}"), "steps"},
		"loop of parses":     {"{% set y = 'k: [' ~ '1, ' * 9999 ~ ']' %}" + forever("{% do y | load_yaml %}"), "steps"},
		"loop of includes":   {forever("{% include 'empty' %}"), "steps"},
		"recursive macro":    {"{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}", "recursion"},
		"recursive include":  {"{% include 'bad.sls' %}", "recursion"},
		"recursive import":   {"{% import_yaml 'bad.sls' as y %}", "recursion"},
		"recursive renderer": {"{{ salt['slsutil.renderer']('salt://bad.sls') }}", "deep"},
		"string doubling":    {forever("{% set n.v = n.v ~ n.v %}"), "larger than"},
		"list doubling":      {forever("{% set n.l = n.l + n.l %}"), "items"},
		"hoarding":           {forever("{% do n.l.append('x' * 999999 ~ b) %}"), "MiB"},
		"hoarding by chain":  {forever("{% set n.l = [n.l, 'x' * 999999 ~ b] %}"), "MiB"},
		"endless output":     {forever("{{ 'x' * 999 }}"), "MiB"},
		"huge power":         {"{{ 9 ** 999999999 }}", "bits"},
		"huge padding":       {"{{ '%9999999999s' % 1 }}{{ 'a' | center(9999999999) }}", ""},
		"huge random text":   {"{{ salt['random.get_str'](9999999999) }}", ""},
		"alias bomb":         {aliasBomb(), "aliases"},
		"brackets in YAML":   {"a: " + brackets, "de"},
		"brackets in JSON":   {"#!json\n" + brackets, "nested"},
		"brackets in Jinja":  {"{{ " + brackets + " }}", "nested"},
		"values in YAML":     {"a: [{{ '1,' * 30000000 }}]", "values"},
		"values in JSON":     {"#!jinja|json\n[{{ '1,' * 30000000 }}1]", "values"},
		"slow search":        {"{{ ('a' * 60 ~ '!') | regex_search('" + slowRegexp + "') }}", "backtracking"},
		"loop of searches":   {forever("{% do ('a' * 18 ~ '!') | regex_search('" + slowRegexp + "') %}"), "steps"},
		"large file":         {strings.Repeat("# padding\n", 7<<20), "MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			lab := newLab(t, map[string]string{"srv/salt/bad.sls": c.text, "srv/salt/empty": ""})
			must(t, lab.Configure("web1"))
			expect(t, lab.Command("web1", "salt-call", "--local", "state.show_sls", "bad"), "bad", "failed", c.cause)
		})
	}
}

func TestRunawayConfigurationAndArguments(t *testing.T) {
	lab := newLab(t, map[string]string{"master/master.d/bad.conf": aliasBomb()})
	expect(t, lab.Command(harness.Master, "salt-master"), "bad.conf", "aliases")
	must(t, lab.Configure("web1"))
	expect(t, lab.Command("web1", "salt-call", "--local", "test.arg_type", strings.Repeat("[", 30_000)+strings.Repeat("]", 30_000)), "str")
}

// Each runaway takes seconds. What others ask for meanwhile must be done before it ends.
func TestARunawayOnTheMasterDelaysNobodyElse(t *testing.T) {
	slowID := strings.Repeat("a", 60) + "-1"
	lab := newLab(t, map[string]string{
		"master/master.d/r.conf": "reactor: [{spin: [salt://spin.sls]}, {aim: [salt://aim.sls]}, {quick: [salt://quick.sls]}]",
		"srv/pillar/top.sls":     "base: {'*': [all]}",
		"srv/pillar/all.sls":     "{% if grains.spin is defined %}" + endless + "{% endif %}\nready: true",
		"srv/salt/spin.sls":      endless,
		"srv/salt/aim.sls":       "a: {local.test.ping: [tgt: '" + slowRegexp + "', tgt_type: pcre]}",
		"srv/salt/quick.sls":     "a: {runner.event.send: [tag: done]}",
	})
	must(t, lab.StartMaster())
	must(t, lab.Join("web1", slowID))
	master := func(program string, args ...string) *exec.Cmd { return lab.Command(harness.Master, program, args...) }
	rounds := 0
	othersAreServed := func(until string) {
		t.Helper()
		rounds++
		expect(t, master("salt", "web1", "pillar.items", "unmask=True"), "ready")
		expect(t, master("salt", "web1", "event.send", "quick"), "True")
		must(t, harness.Until("the quick reaction", func() bool { return lab.Count("^done\t") == rounds }))
		if lab.Count(until) > 0 {
			t.Errorf("the others waited for %s", until)
		}
		must(t, harness.Until(until, func() bool { return lab.Count(until) > 0 }))
	}
	expect(t, master("salt", slowID, "event.send", "spin"), "True")
	othersAreServed(`^salt/reactor/error\t.*spin\.sls.*steps`)
	expect(t, master("salt", slowID, "event.send", "aim"), "True")
	othersAreServed(`^salt/reactor/error\t.*aim\.sls.*backtracking`)
	expect(t, master("salt", "--async", slowID, "grains.setval", "spin", "1"))
	othersAreServed(`^salt/job/\d+/ret/a.*grains\.setval`)
	expect(t, master("salt", "-E", slowRegexp, "test.ping"), "backtracking", slowID)
}
