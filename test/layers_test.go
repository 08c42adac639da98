package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up. One may import those of its own layer and below.
var layers = [][]string{
	{"value", "codec", "bind", "pattern", "heap", "logging", "seeded", "recent", "layered", "lookup", "serialize", "jmespath", "recorded"},
	{"config", "fn", "target", "proto", "pki", "transport", "jinja", "render", "host", "output", "acl", "auth", "daemon", "unixsock", "eventsock", "spool", "keyring"},
	{"journal", "bus", "inventory", "job", "fileserver", "state", "top", "pillar", "beacon", "schedule", "reaction", "reactor", "client", "cluster", "site", "eauth"},
	{"mod", "metrics", "runner", "wheel", "orchestrate", "compat", "api"},
	{"node", "master", "minion", "cli"},
}

func goList(t *testing.T, args ...string) []string {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = ".."
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	layerOf := func(path string) int {
		name := strings.Split(path, "/")[2]
		return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
	}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...") {
		paths := strings.Fields(line)
		if layerOf(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
			continue
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "brine/") && layerOf(imported) > layerOf(paths[0]) {
				t.Errorf("%s imports %s from a higher layer", paths[0], imported)
			}
			if (strings.Contains(imported, "msgpack") || strings.Contains(imported, "yaml.v3")) && paths[0] != "brine/internal/codec" {
				t.Errorf("%s imports %s, which only codec may", paths[0], imported)
			}
		}
	}
}

func TestEachBinaryCarriesOnlyItsOwnParts(t *testing.T) {
	for binary, unwanted := range map[string][]string{
		"salt":        {"brine/internal/journal", "brine/internal/jinja", "brine/internal/node"},
		"salt-minion": {"brine/internal/journal", "brine/internal/master"},
		"salt-master": {"brine/internal/minion"},
	} {
		for _, path := range goList(t, "-deps", "./cmd/"+binary) {
			if slices.Contains(unwanted, path) {
				t.Errorf("%s depends on %s", binary, path)
			}
		}
	}
}
