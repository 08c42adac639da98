package pkgmgr

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("\n got %q\nwant %q", text, want)
	}
}

func TestVersionOrder(t *testing.T) {
	for ascending, compare := range map[string]func(a, b string) int{
		"1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1+b1 1.0-2 1.0a 1.0+dfsg 1.0.1 1.9 1.10 99999999999999999999 1:0.1": compareDeb,
		"1.0~rc1-1 1.0-1 1.0-1.el9 1.0-2 1.0^git1-1 1.0a-1 1.0.1-1 1.9-1 1.10-1 1:0.1-1":                 compareRPM,
	} {
		versions := strings.Fields(ascending)
		for i, a := range versions {
			for j, b := range versions {
				if got := compare(a, b); got != cmp.Compare(i, j) {
					t.Errorf("%s against %s: %d", a, b, got)
				}
			}
		}
	}
}

func TestDebianOrderIsDpkgs(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Skip("needs dpkg")
	}
	version := rapid.StringMatching(`([01]:)?[01][019.~+aZ]{0,4}(-[01a~]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := version.Draw(t, "a"), version.Draw(t, "b")
		if relation := [...]string{"lt", "eq", "gt"}[compareDeb(a, b)+1]; exec.Command("dpkg", "--compare-versions", a, relation, b).Run() != nil {
			t.Fatalf("dpkg denies %s %s %s", a, relation, b)
		}
	})
}

const dpkgStatusFile = `Package: dpkg
Status: install ok installed
Architecture: amd64
Version: 1.21.22
Description: Debian package management system
 Package: not a field

Package: libc6
Status: hold ok installed
Architecture: i386
Version: 2.36-9

Package: gone
Status: deinstall ok config-files
Architecture: all
Version: 1

Package: broken
Status: install reinstreq half-installed
Architecture: amd64
Version: 2
`

func TestToolOutput(t *testing.T) {
	expect(t, parseDpkgStatus(dpkgStatusFile), "{amd64 map[dpkg:[1.21.22] libc6:i386:[2.36-9]] map[broken:[2]] map[gone:[1]] [libc6:i386]}")
	expect(t, parsePolicy("cron:\n  Installed: (none)\n  Candidate: 3.0pl1-162\n  Version table:\n     3.0pl1-162 500\nawk:\n  Installed: (none)\n  Candidate: (none)\n"),
		"map[cron:3.0pl1-162]")
	expect(t, parseMadison("       tea |      2.0-1 | file:/srv/debs ./ Packages\n       tea |      1.0-1 | file:/srv/debs ./ Packages\n"), "map[tea:[1.0-1 2.0-1]]")
	expect(t, parseSimulation("Inst tea [1.0-1] (2.0-1 localhost [all])\nConf tea (2.0-1 localhost [all])\n"), "map[tea:2.0-1]")
	expect(t, parseRPMRows("tea (none) 1.10-1 noarch\n\ntea 0 1.9-1 noarch\nvim 2 9-1 s390\ngpg-pubkey (none) a-b (none)\n"), "map[tea:[1.9-1 1.10-1] vim.s390:[2:9-1]]")
	expect(t, parseLocks("green-tea-0:1.0-1.*\n# Added on 2024-01-01 10:00:00\nPackage name: vim\nevr = 2:9-1\n\nPackage name: ed\nevr != 1-1\n"), "[green-tea vim]")
}

func fileWith(t *testing.T, path, text string) (read func() string) {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}

func TestEditingSourcesSparesTheirNeighbours(t *testing.T) {
	dir := t.TempDir()
	list := fileWith(t, dir+"/sources.list", "\ufeff# Main\r\ndeb [ arch=amd64 ] http://a/ x main #why\r\n\r\n#deb-src http://a x main")
	stanzas := fileWith(t, dir+"/sources.list.d/b.sources", "Types: deb\nURIs: http://b\nSuites: x y\n\nTypes: deb\nURIs: http://c\nSuites: ./\nX-Name: C\n")
	sources, err := ReadSources(dir)
	if err != nil || len(sources) != 5 {
		t.Fatalf("got %v, %v", sources, err)
	}
	for _, s := range []Source{sources[0], sources[4]} {
		s.SetOption("signed-by", "/k.gpg")
		expect(t, s.Replace(&s), "<nil>")
	}
	expect(t, list(), "# Main\ndeb [arch=amd64 signed-by=/k.gpg] http://a/ x main #why\n\n#deb-src http://a x main\n")
	if sources[2].Replace(nil) == nil {
		t.Error("a stanza of two suites was removed for one of them")
	}
	expect(t, stanzas(), "Types: deb\nURIs: http://b\nSuites: x y\n\nTypes: deb\nURIs: http://c\nSuites: ./\nSigned-By: /k.gpg\nX-Name: C\n")
}

func TestEditingRepoSparesItsNeighbours(t *testing.T) {
	dir := t.TempDir()
	const neighbours = "\n#[old]\n#name = Old\n\n# About b\n[b] # the second\nname = B\n"
	file := fileWith(t, dir+"/a.repo", "# Top\n[a]\nname = A\n\n# Keys\ngpgkey=one\n  two\n"+neighbours)
	repos, _ := ReadRepos(dir)
	if repos[0].Set("name", "new\n [c]"); repos[0].Save() == nil {
		t.Error("a value became a section")
	}
	repos[0].Set("name", "new")
	expect(t, repos[0].Save(), "<nil>")
	expect(t, file(), "# Top\n[a]\nname=new\ngpgkey=one\n two\n# Keys\n"+neighbours)
	repos, _ = ReadRepos(dir)
	expect(t, repos[0].Delete(), "<nil>")
	expect(t, file(), "# Top\n"+neighbours)
}

func TestStanzasAsAptReadsThem(t *testing.T) {
	dir := t.TempDir()
	fileWith(t, dir+"/sources.list.d/a copy.list", "deb http://ignored x main\n")
	file := fileWith(t, dir+"/sources.list.d/a.sources", "Types: deb\nURIs:\n http://a\nSuites: x\nComponents: main\n# why\n\tcontrib\nEnabled: False\n"+
		"Check-Valid-Until: no\nSigned-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n AAAA\n")
	sources, err := ReadSources(dir)
	if err != nil || len(sources) != 1 {
		t.Fatalf("got %v, %v", sources, err)
	}
	expect(t, sources[0].Line(), "# deb [check-valid-until=no] http://a x main contrib")
	next, _ := ParseSource("deb [arch+=i386 signed-by=ABCD,/k.gpg] http://a x main")
	expect(t, sources[0].Replace(&next), "<nil>")
	expect(t, file(), "Types: deb\nURIs: http://a\nSuites: x\nComponents: main\nArchitectures-Add: i386\nSigned-By: ABCD /k.gpg\n# why\n")
	sources, _ = ReadSources(dir)
	expect(t, sources[0].Line(), next.Line())
	expect(t, sources[0].Keyring(), "/k.gpg")
}

func TestDnfArguments(t *testing.T) {
	expect(t, repoFlags(Repos{From: "epel", DisableExcludes: "all"}), "[--disablerepo=* --enablerepo=epel --setopt=disable_excludes=all,*]")
	expect(t, rpmSpec(Target{Name: "glibc.x86_64", Version: "2.34-1"}), "glibc-2.34-1.x86_64")
}

func FuzzParsers(f *testing.F) {
	f.Add(dpkgStatusFile, "deb [arch=amd64] http://a x main")
	f.Fuzz(func(t *testing.T, a, b string) {
		parseDpkgStatus(a)
		parsePolicy(a)
		parseLocks(a)
		parseRepos("", strings.Split(a, "\n"))
		parseSources("a.sources", strings.Split(a, "\n"))
		ParseSource(b)
		if compareDeb(a, b) != -compareDeb(b, a) || compareRPM(a, b) != -compareRPM(b, a) {
			t.Errorf("the order of %q and %q depends on which comes first", a, b)
		}
	})
}
