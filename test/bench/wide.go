package main

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"brine/internal/codec"
	"brine/internal/value"
)

// wideLead is the least lead on any path.
const wideLead = 10

func wideStages() []stage {
	stages := []stage{
		{prepare: prepareMasterless, rows: slices.Concat(masterlessRows(), outputterRows())},
		{prepare: prepareWidePair, rows: append(apiRows(), pairRows()...)},
		{prepare: joined(100, true), rows: fleetRows()},
	}
	stages = append(stages, communityStages()...)
	for _, st := range stages {
		for i := range st.rows {
			st.rows[i].lead = wideLead
		}
	}
	return append(stages, diskStage())
}

func prepareMasterless(s *site) { check(s.Configure(minion)) }

func prepareWidePair(s *site) {
	if s.python { // it would cut a large return short
		const roomy = "max_event_size: 104857600\n"
		s.write("master/master.d/events.conf", roomy, minion+"/minion.d/events.conf", roomy)
	}
	writeAPI(s)
	preparePair(s)
}

func masterlessRows() []row {
	return []row{
		{key: "version", title: "`salt --version`", measure: command("salt 30", 1, "salt", "--version")},
		{key: "local-ping", title: "Masterless `test.ping`", measure: command("True", 1, "salt-call", "--local", "test.ping")},
		{key: "local-states", title: "Masterless, 200 no-op templated states", grows: true, measure: noOpStates("salt-call", "--local")},
		{key: "local-formula", title: "Masterless `state.show_sls` of a formula with 50 sites", grows: true, measure: formula},
		{key: "local-replace", title: "Masterless `file.replace` in 50,000 lines", grows: true, measure: replaceLines},
		{key: "local-diff", title: "Masterless `file.managed` that changes every tenth of 10,000 lines", grows: true, measure: manyChanges},
		{key: "local-new", title: "Masterless, 200 new files", measure: newFiles},
		{key: "keys", title: "`salt-key -L`, 1,000 keys", grows: true, measure: listKeys},
	}
}

func pairRows() []row {
	return []row{
		{key: "cmd", title: "`cmd.run`", measure: command("marker", 1, "salt", minion, "cmd.run", "echo marker")},
		{key: "grains", title: "`grains.items`", measure: command("saltversioninfo", 1, "salt", minion, "grains.items")},
		{key: "call", title: "`salt-call test.ping` with a master", measure: command("True", 1, "salt-call", "test.ping")},
		{key: "runner", title: "`salt-run manage.up`", measure: command(minion, 1, "salt-run", "manage.up")},
		{key: "list-jobs", title: "`jobs.list_jobs` of 100 jobs", grows: true, measure: listJobs},
		{key: "cp", title: "`salt-cp --chunked` of 5 MB", grows: true, measure: copyFile},
		{key: "return", title: "A return of 5 MB", grows: true, measure: largeReturn},
		{key: "file", title: "A new file of 100 MB through the master", grows: true, measure: largeFile},
		{key: "recurse-first", title: "`file.recurse` of 1,000 new files", grows: true, measure: recurseFirst},
		{key: "recurse-again", title: "`file.recurse` of 1,000 unchanged files", grows: true, measure: recurseAgain},
		{key: "inotify", title: "inotify on 5,000 directories, until the first event", grows: true, measure: watchTree},
		{key: "pillar", title: "A pillar of 1 MB, compiled and fetched", grows: true, measure: largePillar},
	}
}

func fleetRows() []row {
	return []row{
		{key: "target-grain", title: "Ping by grain, 100 stock minions", measure: pingByGrain},
		{key: "target-compound", title: "Ping by compound target, 100 stock minions", measure: pingByCompound},
		{key: "batch", title: "Ping in batches of 25, 100 stock minions", measure: command("\n    True", 100, "salt", "--batch-size=25", "*", "test.ping")},
		{key: "accept", title: "`salt-key -A`, 200 keys", grows: true, measure: acceptKeys},
		{key: "lookup", title: "`jobs.lookup_jid` of 100 returns", measure: lookUpJob},
		{key: "cache-grains", title: "`cache.grains` of 100 minions", measure: command("osfinger", 100, "salt-run", "cache.grains", "tgt=*")},
	}
}

// records is an inventory of about 100 bytes an entry.
func records(count int) *value.Dict {
	all := value.NewDict(count)
	for n := range count {
		all.Set(fmt.Sprint("host", n), value.DictOf(
			"address", fmt.Sprintf("10.%d.%d.%d", n>>16, n>>8&255, n&255), "port", 8000+n%1000, "enabled", n%3 > 0,
			"owner", "team marker", "tags", value.ListOf("prod", fmt.Sprint("rack", n/40))))
	}
	return all
}

func outputterRows() (rows []row) {
	for _, name := range []string{"nested", "json", "yaml", "txt", "raw", "pprint"} {
		rows = append(rows, row{key: "out-" + name, title: "Masterless, 1 MB through `--out=" + name + "`", grows: true, measure: func(s *site) float64 {
			count := 10_000 * s.size
			s.write("data.json", codec.DumpJSON(records(count), codec.JSONOptions{}))
			return command("marker", count, "salt-call", "--local", "--out="+name, "slsutil.renderer", s.Path("data.json"), "default_renderer=json")(s)
		}})
	}
	return rows
}

// formula has the shape of the community's: defaults, a map by OS, pillar over both, and macros.
func formula(s *site) float64 {
	count := 50 * s.size
	s.write(
		"srv/salt/web/defaults.yaml", "web: {package: nginx, service: nginx, root: /srv/www, site: {port: 80, headers: {X-Frame-Options: DENY}}, sites: {}}\n",
		"srv/salt/web/osfamilymap.yaml", "Debian: {package: nginx-light}\nRedHat: {root: /usr/share/nginx}\n",
		"srv/salt/web/map.jinja", `{% import_yaml 'web/defaults.yaml' as defaults %}{% import_yaml 'web/osfamilymap.yaml' as families %}
{% set web = salt['grains.filter_by'](defaults, default='web', merge=salt['grains.filter_by'](families, merge=salt['pillar.get']('web', {}))) %}
{% macro setting(name, item) %}- {{ name }}: {{ item | json }}{% endmacro %}`,
		"srv/salt/web/init.sls", "include: [.package, .sites, .service]\n",
		"srv/salt/web/package.sls", "{% from 'web/map.jinja' import web %}\nweb-package:\n  pkg.installed: [name: {{ web.package }}]\n",
		"srv/salt/web/service.sls", "{% from 'web/map.jinja' import web %}\nweb-service:\n  service.running: [name: {{ web.service }}, enable: True]\n",
		"srv/salt/web/sites.sls", `{% from 'web/map.jinja' import web, setting with context %}
{% for name, own in web.sites | dictsort %}{% set site = salt['slsutil.merge'](web.site, own) %}
{{ web.root }}/{{ name }}:
  file.directory:
    - require: [pkg: web-package]
site-{{ name | replace('.', '-') }}:
  file.managed:
    {{ setting('name', '/etc/nginx/sites-enabled/%s.conf' | format(name)) }}
    {{ setting('context', site) }}
    - source: salt://web/site.conf
    - watch_in: [service: web-service]
{% endfor %}`,
		"srv/pillar/top.sls", "base:\n  '*': [web]\n",
		"srv/pillar/web.sls", fmt.Sprintf("web:\n  sites:\n{%% for n in range(%d) %%}\n    s{{ n }}.example.com: {port: {{ 8000 + n }}}\n{%% endfor %%}", count))
	defer s.write("srv/pillar/top.sls", "")
	return command("salt://web/site.conf", count, "salt-call", "--local", "--out=json", "state.show_sls", "web")(s)
}

func replaceLines(s *site) float64 {
	text := strings.Repeat("option = some value of ordinary length\n", 50_000*s.size) + "port = 22\n"
	return s.median(func() time.Duration {
		s.write("lines.conf", text)
		return s.printing("+port = 2222", 1, "salt-call", "--local", "file.replace", s.Path("lines.conf"), `pattern=^port = \d+`, "repl=port = 2222", "backup=False")
	})
}

func manyChanges(s *site) float64 {
	var before, after strings.Builder
	for n := range 10_000 * s.size {
		fmt.Fprintf(&before, "key%d = old\n", n)
		fmt.Fprintf(&after, "key%d = %s\n", n, map[bool]string{true: "new", false: "old"}[n%10 == 0])
	}
	s.write("srv/salt/changed.conf", after.String())
	return s.median(func() time.Duration {
		s.write("changed.conf", before.String())
		return s.printing("+key", 1000*s.size, "salt-call", "--local", "state.single", "file.managed", s.Path("changed.conf"), "source=salt://changed.conf")
	})
}

func newFiles(s *site) float64 {
	s.write("srv/salt/new.sls", "{% for n in range(200) %}\n@LAB@/new/{{ n }}:\n  file.managed: [contents: text, makedirs: True]\n{% endfor %}")
	return s.printing("New file", 200, "salt-call", "--local", "state.apply", "new").Seconds()
}

func listKeys(s *site) float64 {
	s.newSwarm(1000*s.size, false)
	defer s.swarm.Close()
	return command("sim", 1000*s.size, "salt-key", "-L")(s)
}

func acceptKeys(s *site) float64 {
	key, count := must(os.ReadFile(filepath.Join(s.pkiDir(), "master.pub"))), 200*s.size
	for n := range count {
		check(os.WriteFile(filepath.Join(s.pkiDir(), "minions_pre", fmt.Sprintf("new%d-%d", s.size, n)), key, 0o644))
	}
	defer s.run("salt-key", "--yes", "--delete", "new*")
	return s.printing(" accepted.", count, "salt-key", "--yes", "--accept-all").Seconds()
}

// listJobs makes its jobs through salt-api, which is the quickest way on both sides.
func listJobs(s *site) float64 {
	s.startAPI()
	fun, count := map[int]string{1: "test.true", 10: "test.false"}[s.size], 100*s.size
	returns := s.bus.expect(count, returnOf(fun))
	for range count {
		must(s.post("/run", `[{"client": "local_async", "tgt": "web1", "fun": "`+fun+`", `+apiLogin+`}]`))
	}
	returns.wait()
	return command(fun, count, "salt-run", "jobs.list_jobs", "search_function="+fun)(s)
}

func copyFile(s *site) float64 {
	content := make([]byte, s.size*5<<20)
	must(rand.Read(content))
	check(os.WriteFile(s.Path("sent"), content, 0o644))
	took := s.printing("True", 1, "salt-cp", "--chunked", minion, s.Path("sent"), s.Path("received"))
	require(digest(s.Path("sent")) == digest(s.Path("received")), "the copy differs from its source")
	return took.Seconds()
}

func largeReturn(s *site) float64 {
	const line = "a line of a log, which is fifty bytes long: marker"
	count := 100_000 * s.size
	s.write("large.log", strings.Repeat(line, count))
	return command("marker", count, "salt", "--out=json", minion, "file.read", s.Path("large.log"))(s)
}

func digest(path string) string {
	file, hash := must(os.Open(path)), sha256.New()
	must(io.Copy(hash, file))
	check(file.Close())
	return string(hash.Sum(nil))
}

func largeFile(s *site) float64 {
	name := fmt.Sprint("blob", s.size)
	source, copied := s.Path("srv/salt", name), s.Path(name)
	file := must(os.Create(source))
	must(io.CopyN(file, rand.Reader, int64(s.size)*100<<20))
	check(file.Sync())
	check(file.Close())
	took := s.printing("New file", 1, "salt", minion, "state.single", "file.managed", copied, "source=salt://"+name)
	require(digest(source) == digest(copied), "%s differs from its source", copied)
	check(os.Remove(source))
	check(os.Remove(copied))
	return took.Seconds()
}

// recurse makes a tree of small files once, and has the minion copy it.
func (s *site) recurse(want string) time.Duration {
	count, name := 1000*s.size, fmt.Sprint("tree", s.size)
	if _, err := os.Stat(s.Path("srv/salt", name)); err != nil {
		for n := range count {
			s.write(fmt.Sprintf("srv/salt/%s/d%d/f%d.txt", name, n/50, n), strings.Repeat(fmt.Sprintln("line of file", n), 50))
		}
	}
	output, took := s.run("salt", minion, "state.single", "file.recurse", s.Path(name), "source=salt://"+name)
	copied := must(filepath.Glob(s.Path(name, "*/*.txt")))
	require(len(copied) == count && strings.Contains(output, want), "%d files were copied:\n%.1000s", len(copied), output)
	return took
}

func recurseFirst(s *site) float64 { return s.recurse("Recursively updated").Seconds() }

func recurseAgain(s *site) float64 {
	if _, err := os.Stat(s.Path(fmt.Sprint("tree", s.size))); err != nil {
		recurseFirst(s)
	}
	return s.median(func() time.Duration { return s.recurse("is in the correct state") })
}

func watchTree(s *site) float64 {
	root, last := s.Path(fmt.Sprint("watched", s.size)), ""
	for n := range 5000 * s.size {
		last = fmt.Sprintf("%s/d%d/e%d", root, n/100, n)
		check(os.MkdirAll(last, 0o755))
	}
	event := s.bus.expect(1, func(_ string, data *value.Dict) bool { return data.Text("path") == last+"/touched" })
	began := time.Now()
	s.run("salt", minion, "beacons.add", "tree", fmt.Sprintf("[{files: {%s: {recurse: True, mask: [close_write]}}}, {beacon_module: inotify}]", root))
	s.until("an event", 5*time.Millisecond, func() bool {
		check(os.WriteFile(last+"/touched", nil, 0o644))
		return event.met()
	})
	defer s.run("salt", minion, "beacons.delete", "tree")
	return event.wait().Sub(began).Seconds()
}

// largePillar changes the file each time, so that nothing can answer from a cache.
func largePillar(s *site) float64 {
	text := codec.DumpYAML(value.DictOf("hosts", records(10_000*s.size)), codec.YAMLOptions{})
	s.write("srv/pillar/top.sls", "base:\n  '*': [hosts]\n")
	defer s.write("srv/pillar/top.sls", "")
	return s.median(func() time.Duration {
		key := "key" + rand.Text()
		s.write("srv/pillar/hosts.sls", text+key+": 1\n")
		return s.printing(key, 1, "salt", minion, "pillar.ls")
	})
}

func lookUpJob(s *site) float64 {
	returns := s.bus.expect(len(s.swarm.Minions), returnOf("test.true"))
	s.run("salt", "*", "test.true")
	returns.wait()
	return command("True", len(s.swarm.Minions), "salt-run", "jobs.lookup_jid", returns.last.Text("jid"))(s)
}
