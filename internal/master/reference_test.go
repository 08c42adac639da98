package master

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"brine/internal/bind"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/mod/salt"
	"brine/internal/node"
	"brine/internal/value"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

type declaration struct {
	name, doc string
	signature *bind.Signature
}

// TestReference keeps the pages that are generated from the declarations current.
func TestReference(t *testing.T) {
	dir := t.TempDir()
	flags := value.DictOf("root_dir", dir, "id", "reference", "interface", "127.0.0.1", "master", "127.0.0.1")
	masterConfig, err := config.LoadMaster(dir, flags)
	if err != nil {
		t.Fatal(err)
	}
	minionConfig, err := config.LoadMinion(dir, flags)
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	m, err := open(masterConfig, log)
	if err != nil {
		t.Fatal(err)
	}
	defer m.store.Close()
	minion := node.New(node.Options{Config: minionConfig, Log: log})
	var states []declaration
	for _, f := range slices.Concat(minion.States.All(), salt.MinionSteps(nil, nil), salt.MasterSteps(nil)) {
		states = append(states, declaration{f.Name, f.Doc, f.Signature()})
	}
	for name, want := range map[string]string{
		"reference/functions.md": page("Execution functions", "For `salt`, `salt-call`, `local` reactions and `salt[...]`.", declared(minion.Funcs)),
		"reference/states.md":    page("State functions", "The `salt.*` states, last on this page, are for [orchestration](../orchestration.md).", states),
		"reference/runners.md":   page("Runners", "For `salt-run` and `runner` reactions.", declared(&m.runs.Runners)),
		"reference/wheel.md":     page("Wheel functions", "For `wheel` reactions and the API.", declared(&m.runs.Wheel)),
		"options.md":             optionsPage(),
	} {
		path := "../../docs/" + name
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("docs/%s is out of date: run make docs", name)
		}
	}
}

func declared(registry *fn.Registry) (all []declaration) {
	for _, f := range registry.All() {
		all = append(all, declaration{f.Name, f.Doc, f.Signature()})
	}
	return all
}

const generated = "`make docs` writes this page from the declarations."

func page(title, use string, all []declaration) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n\n%s %s\n", title, use, generated)
	previous := ""
	for _, d := range all {
		if module, _, _ := strings.Cut(d.name, "."); module != previous {
			previous = module
			fmt.Fprintf(&text, "\n## %s\n\n", module)
		}
		fmt.Fprintf(&text, "- `%s`: %s\n", fn.Usage(d.name, d.signature), strings.Join(strings.Fields(d.doc), " "))
		var refused []string
		for _, field := range d.signature.Fields {
			if field.Unsupported {
				refused = append(refused, "`"+field.Name+"`")
			} else if field.Doc != "" {
				fmt.Fprintf(&text, "  - `%s`: %s\n", field.Name, field.Doc)
			}
		}
		if len(refused) > 0 {
			fmt.Fprintf(&text, "  - Not supported: %s\n", strings.Join(refused, ", "))
		}
	}
	return text.String()
}

func optionsPage() string {
	var text strings.Builder
	text.WriteString("# Options\n\nOptions mean what they do in Salt; [configuration](configuration.md) says how files are read. " + generated + "\n")
	common := bind.SignatureOf(reflect.TypeFor[config.Common]())
	for i, t := range []reflect.Type{reflect.TypeFor[config.Common](), reflect.TypeFor[config.Master](), reflect.TypeFor[config.Minion]()} {
		fmt.Fprintf(&text, "\n## %s\n\n| Option | Default | Note |\n|---|---|---|\n", []string{"Master and minion", "Master", "Minion"}[i])
		for _, field := range bind.SignatureOf(t).Fields {
			if field.Unsupported || i > 0 && common.Has(field.Name) {
				continue
			}
			standard := ""
			if field.Default != nil && field.Default != "" {
				standard = "`" + strings.ReplaceAll(value.Str(field.Default), "|", `\|`) + "`"
			}
			fmt.Fprintf(&text, "| `%s` | %s | %s |\n", field.Name, standard, strings.ReplaceAll(field.Doc, "|", `\|`))
		}
	}
	return text.String()
}
