//go:build limits

// Package limits gives the real binaries input past each limit, under a cap on
// memory and processor time. The race detector would exceed both by itself.
package limits

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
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

// More senders than the reactor has workers set off a runaway each.
func TestManyRunawayReactionsDelayNoOther(t *testing.T) {
	lab := newLab(t, map[string]string{
		"master/master.d/r.conf": "reactor: [{go: [salt://go.sls]}]\nrender_max_steps: 1000000000",
		"srv/salt/go.sls":        "{% if data.id != 'quick' %}" + endless + "{% endif %}\na: {runner.event.send: [tag: done]}",
	})
	ids := []string{"quick"}
	for i := range 12 {
		ids = append(ids, fmt.Sprint("slow", i))
	}
	must(t, lab.StartMaster())
	must(t, lab.Join(ids...))
	expect(t, lab.Command(harness.Master, "salt", "slow*", "event.send", "go"), "True")
	expect(t, lab.Command(harness.Master, "salt", "quick", "event.send", "go"), "True")
	must(t, harness.Until("the quick reaction", func() bool { return lab.Count("^done\t") > 0 }))
	if lab.Count("^salt/reactor/error") > 0 {
		t.Error("the quick reaction waited for a runaway")
	}
}

func TestFunctionsRefuseWhatIsPastTheirLimits(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2000)) }))
	defer web.Close()
	lab := newLab(t, map[string]string{
		"master/master.d/l.conf": "file_recv: true\nfile_recv_max_size: 1", "web1/minion.d/l.conf": "http_max_body: 1000",
		"17M": strings.Repeat("a line of text.\n", 17<<16), "33M": strings.Repeat("a line of text.\n", 33<<16), "513M": "",
	})
	must(t, os.Truncate(lab.Path("513M"), 513<<20))
	must(t, lab.StartMaster())
	must(t, lab.Join("web1"))
	for want, args := range map[string][]string{
		"512 MiB":             {"file.replace", lab.Path("513M"), "a", "b"},
		"Replace large file":  {"state.single", "file.managed", lab.Path("17M"), "contents=small", "test=True"},
		"limit of 1000 bytes": {"state.single", "file.managed", lab.Path("download"), "source=" + web.URL + "/a", "skip_verify=True"},
		"False":               {"cp.push", lab.Path("17M")},
		"511":                 {"shadow.gen_password", strings.Repeat("x", 512)},
		"2000":                {"slsutil.renderer", "default_renderer=jinja", "string={{ 1 | json_query('a' ~ '.a' * 1000) }}"},
	} {
		expect(t, lab.Command("web1", "salt-call", args...), want)
	}
	expect(t, lab.Command(harness.Master, "salt-cp", "web1", lab.Path("33M"), lab.Path("copy")), "--chunked")
	expect(t, lab.Command(harness.Master, "salt", "-C", strings.Repeat("( ", 101)+"web1"+strings.Repeat(" )", 101), "test.ping"), "100")
}
