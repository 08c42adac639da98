package acl

import (
	"strings"
	"testing"

	"brine/internal/codec"
	"brine/internal/value"
)

const userRules = `
^filename: [setting]
jane.doe: [own]
ops*: [glob]
(ann|bob): [regexp]
admins%: [group]
'*': [fallback]
runs: ['.*', '@jobs', {'@wheel': [key.list.*]}, {'@manage': [up$]}, {'@runner': [{test.arg: {kwargs: {a: 1$}}}, {test.sleep: {arg: [1]}}]}]
`

func loadUsers(t *testing.T) *value.Dict {
	loaded, err := codec.LoadYAML(userRules)
	if err != nil {
		t.Fatal(err)
	}
	return loaded.(*value.Dict)
}

func TestForUser(t *testing.T) {
	for who, want := range map[string]string{
		"jane.doe": "own", "janexdoe": "fallback", "ops1": "glob", "op": "fallback", "bob": "regexp", "bobby": "fallback",
		"Jane.Doe": "", "OPS1": "", "ANN admins": "group", "Cy": "fallback",
		"*": "fallback", "filename": "fallback", "admins%": "fallback", "ann admins": "regexp group", "cy admins": "group fallback",
	} {
		words := strings.Fields(who)
		list, _ := ForUser(loadUsers(t), Subject{Name: words[0], Groups: words[1:]}, false)
		if got := strings.Join(value.ListFrom(list).Strings(), " "); got != want {
			t.Errorf("%s gets %q, want %q", who, got, want)
		}
	}
}

func TestPermitsRun(t *testing.T) {
	list, _ := ForUser(loadUsers(t), Subject{Name: "runs"}, false)
	for text, want := range map[string]bool{
		"runner jobs.active": true, "runner manage.up": true, "runner manage.down": false, "runner jobs": false, "runner salt.cmd": false,
		"wheel key.list_all": true, "runner key.list_all": false, "wheel key.delete": false,
		"runner test.arg a=1": true, "runner test.arg a=1 a=2": false, "runner test.arg": false, "runner test.sleep 9": false,
	} {
		words := strings.Fields(text)
		if got := list.PermitsRun(words[0], CallOf(words[1], value.ListFrom(words[2:]))); got != want {
			t.Errorf("%s: %v", text, got)
		}
	}
}

func FuzzForUser(f *testing.F) {
	f.Add(userRules, "runs", "jobs.active", "a=1")
	f.Fuzz(func(t *testing.T, text, name, fun, word string) {
		loaded, _ := codec.LoadYAML(text)
		dict, _ := loaded.(*value.Dict)
		list, listed := ForUser(dict, Subject{Name: name}, false)
		wider, _ := ForUser(dict, Subject{Name: name, Groups: []string{word}}, true)
		call := CallOf(fun, value.ListOf(word))
		if list.PermitsRun("runner", call) && (!listed || !wider.PermitsRun("runner", call)) {
			t.Error("a run is permitted to a stranger, or is lost by joining a group")
		}
	})
}
