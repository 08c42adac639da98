package sysctl

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestPersist(t *testing.T) {
	m, config := &Module{proc: t.TempDir()}, filepath.Join(t.TempDir(), "sysctl.conf")
	parameter := filepath.Join(m.proc, "net", "eth0.1")
	err := cmp.Or(os.Mkdir(filepath.Dir(parameter), 0o755), os.WriteFile(parameter, []byte("0\n"), 0o644), os.WriteFile(config, []byte("# a=b\r\n-net/eth0.1=0"), 0o644))
	if err = cmp.Or(err, m.persist(args{nameArgs{"net.eth0/1"}, "1 2", config})); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"net.missing", "net/../../escape"} {
		if m.persist(args{nameArgs{name}, "1", config}) == nil {
			t.Errorf("set %s", name)
		}
	}
	for path, want := range map[string]string{parameter: "1 2\n", config: "# a=b\nnet.eth0/1 = 1 2\n"} {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q", path, got)
		}
	}
}
