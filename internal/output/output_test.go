package output

import (
	"strconv"
	"strings"
	"testing"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/recorded"
	"brine/internal/value"
)

func TestOutputAgreesWithSalt(t *testing.T) {
	for i, row := range recorded.Rows(t, "outputs.jsonl") {
		var cfg config.Common
		if err := bind.Into(row.Dict("options"), &cfg.CLI); err != nil {
			t.Fatal(err)
		}
		opts, err := OptionsOf(&cfg, false)
		if err != nil {
			t.Fatal(err)
		}
		opts.Failed = row.Int("retcode") != 0
		got := strings.Split(string(Append(nil, row.Text("outputter"), value.Freeze(row.Get("data")), &opts))+"<end>", "\n")
		for n, want := range strings.Split(row.Text("want")+"<end>", "\n") {
			if got[n] != want {
				t.Errorf("row %d (%s %s), line %d:\n got %q\nwant %q", i+1, row.Text("outputter"), row.Dict("options"), n+1, got[n], want)
				break
			}
		}
	}
}

func TestOwnForms(t *testing.T) {
	for _, c := range []struct {
		outputter string
		data      any
		want      string
	}{
		{"quiet", "x", ""},
		{"unheard-of", value.DictOf("a", 1), "a:\n    1\n"},
		{"newline_values_only", value.DictOf("a", value.ListOf(1, "x"), "b", true), "1\nx\nTrue\n"},
		{"nested", value.DictOf("\x1b[2J", value.Bytes("\xff")), "?[2J:\n    b'\\xff'\n"},
		{"table", value.ListOf(value.ListOf("a\nb", "c")), "    ---------\n    | a | c |\n    | b |   |\n    ---------\n"},
	} {
		opts := Defaults()
		if got := string(Append(nil, c.outputter, c.data, &opts)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.outputter, got, c.want)
		}
	}
}

// A minion chooses what it returns, so no shape may crash the command.
func FuzzAnyReturn(f *testing.F) {
	f.Add(`{"w": {"a_|-b_|-c_|-d": {"result": [], "comment": 1, "changes": {"out": "highstate", "ret": {"x": [1]}}, "warnings": 3}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		data, err := codec.LoadJSON(text)
		if err != nil {
			return
		}
		opts := Defaults()
		opts.StateCompressIDs = len(text)%2 == 0
		for _, name := range Names() {
			if out := Append(nil, name, data, &opts); len(out) > 0 && out[len(out)-1] != '\n' {
				t.Errorf("%s: no final newline in %q", name, out)
			}
		}
	})
}

func BenchmarkLargeReturn(b *testing.B) {
	states := value.NewDict(0)
	for i := range 20_000 {
		name := "/etc/app/" + strconv.Itoa(i)
		states.Set("file_|-"+name+"_|-"+name+"_|-managed", value.DictOf("result", true, "comment", "File updated",
			"__run_num__", i, "duration", 1.5, "changes", value.DictOf("diff", strings.Repeat("+a line of a file\n", 20))))
	}
	opts := Defaults()
	for _, name := range []string{"nested", "highstate", "json", "yaml", "txt"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.SetBytes(int64(len(Append(nil, name, value.DictOf("web1", states), &opts))))
			}
		})
	}
}
