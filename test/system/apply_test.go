//go:build system

package system

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

type result struct {
	ID      string          `json:"__id__"`
	Result  *bool           `json:"result"`
	Comment string          `json:"comment"`
	Changes json.RawMessage `json:"changes"`
}

func (r result) changes() string { return strings.Join(strings.Fields(string(r.Changes)), "") }

// apply runs states without a master, and returns their results by ID.
func apply(t *testing.T, sls, options string) map[string]result {
	t.Helper()
	if err := os.WriteFile(box.root+"/srv/salt/case.sls", []byte(sls), 0o644); err != nil {
		t.Fatal(err)
	}
	out, _ := box.command("salt-call --local --out=json state.apply case " + options).Output()
	var printed struct{ Local map[string]result }
	if err := json.Unmarshal(out, &printed); err != nil || len(printed.Local) == 0 {
		t.Fatalf("%s: %v\n%s", sls, err, out)
	}
	byID := map[string]result{}
	for _, r := range printed.Local {
		byID[r.ID] = r
	}
	return byID
}

// converge applies one state as a test, for real, and again. It checks the real run's comment and, unless empty, its changes.
func converge(t *testing.T, declaration, comment, changes string) {
	t.Helper()
	sls := "it: {" + declaration + "}\n"
	if r := apply(t, sls, "test=True")["it"]; r.Result != nil {
		t.Errorf("%s: a test run gave %v: %s", declaration, *r.Result, r.Comment)
	}
	r := apply(t, sls, "")["it"]
	if r.Result == nil || !*r.Result || r.Comment != comment || changes != "" && r.changes() != changes {
		t.Fatalf("%s:\n got %q %s\nwant %q %s", declaration, r.Comment, r.changes(), comment, changes)
	}
	if r := apply(t, sls, "")["it"]; r.Result == nil || !*r.Result || r.changes() != "{}" {
		t.Errorf("%s: the second run gave %q %s", declaration, r.Comment, r.changes())
	}
}

// refuse applies one state that must fail with a comment that holds want.
func refuse(t *testing.T, declaration, want string) {
	t.Helper()
	if r := apply(t, "it: {"+declaration+"}\n", "")["it"]; r.Result == nil || *r.Result || !strings.Contains(r.Comment, want) {
		t.Errorf("%s: got %q, want a failure with %q", declaration, r.Comment, want)
	}
}
