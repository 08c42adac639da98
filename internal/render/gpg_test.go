package render

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"brine/internal/fn"
	"brine/internal/value"
)

func TestGPGWithARealKey(t *testing.T) {
	if _, err := exec.LookPath("gpg"); err != nil {
		t.Skip("needs gpg")
	}
	home, err := os.MkdirTemp("", "gpg") // short, for the agent's socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run()
		_ = os.RemoveAll(home)
	})
	gpg := func(input string, args ...string) string {
		cmd := exec.Command("gpg", append([]string{"--homedir", home, "--batch"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("gpg %v: %v", args, err)
		}
		return strings.TrimSpace(string(out))
	}
	gpg("", "--passphrase", "", "--quick-generate-key", "pillar", "future-default")
	message := gpg("sécret", "--armor", "--encrypt", "--recipient", "pillar")
	render := func(text string) (any, error) {
		r := New(Options{Settings: Settings{GPGKeyDir: home}})
		return r.Data(t.Context(), fn.Call{}, Request{Text: "#!yaml|gpg\n" + text})
	}
	block := "k:\n- |\n  " + strings.ReplaceAll(message, "\n", "\n  ") + "\n"
	oneLine := `k: ['` + strings.ReplaceAll(message, "\n", `\n`) + `']`
	for text, want := range map[string]string{block: "{'k': ['sécret']}", oneLine: "{'k': ['sécret']}"} {
		if got, err := render(text); err != nil || value.Repr(got) != want {
			t.Errorf("%s\n got %s, %v", text, value.Repr(got), err)
		}
	}
	if got, err := render("k: " + armorStart + " damaged " + armorEnd); err == nil {
		t.Errorf("a damaged message gave %v", got)
	}
}
