package codec_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"brine/internal/codec"
	"brine/internal/recorded"
	"brine/internal/value"
)

func TestYAMLLoadsAsInSalt(t *testing.T) {
	for _, row := range recorded.Rows(t, "yaml_load.jsonl") {
		if got := recorded.Repr(codec.LoadYAML(row.Text("text"))); got != row.Text("want") {
			t.Errorf("%q\n got %s\nwant %s", row.Text("text"), got, row.Text("want"))
		}
	}
}

func TestArgumentsParseAsInSalt(t *testing.T) {
	for _, row := range recorded.Rows(t, "args.jsonl") {
		if got := value.Repr(codec.ParseArg(row.Text("text"))); got != row.Text("want") {
			t.Errorf("%s: got %s", row, got)
		}
	}
}

func TestDumpsAgreeWithPython(t *testing.T) {
	for _, row := range recorded.Rows(t, "dumps.jsonl") {
		data := row.Get("data")
		for form, got := range map[string]string{
			"block":   codec.DumpYAML(data, codec.YAMLOptions{SortKeys: true}),
			"flow":    codec.DumpYAML(data, codec.YAMLOptions{SortKeys: true, Flow: codec.FlowAlways}),
			"leaves":  codec.DumpYAML(data, codec.YAMLOptions{SortKeys: true, Flow: codec.FlowLeaves}),
			"json":    codec.DumpJSON(data, codec.JSONOptions{}),
			"pretty":  codec.DumpPretty(data, codec.PrettyOptions{Indent: 1}),
			"msgpack": hex.EncodeToString(codec.Pack(data)),
		} {
			if got != row.Text(form) {
				t.Errorf("%s\n got %q\nwant %q", form, got, row.Text(form))
			}
		}
	}
}

func drawValue(t *rapid.T, depth int) any {
	text := rapid.OneOf(rapid.String(), rapid.StringOfN(rapid.SampledFrom([]rune("ab01 \n:#-?'\"\\/.,[{")), 0, 120, -1))
	switch kind := rapid.IntRange(0, 4+2*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		return rapid.SampledFrom([]any{nil, true, false, "yes", "0644", "1e3", "~"}).Draw(t, "word")
	case 1:
		return rapid.Int64().Draw(t, "int")
	case 2:
		return rapid.Float64().Draw(t, "float")
	case 3, 4:
		return text.Draw(t, "text")
	default:
		list, dict := value.NewList(0), value.NewDict(0)
		for range rapid.IntRange(0, 4).Draw(t, "size") {
			list.Append(drawValue(t, depth-1))
			dict.Set(text.Draw(t, "key"), list.At(list.Len()-1))
		}
		return []any{list, dict}[kind-5]
	}
}

func TestRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := drawValue(t, 3)
		packed := codec.Pack(data)
		streamed, err := codec.NewStream(iotest.OneByteReader(bytes.NewReader(packed)), 1<<20).Next()
		if err != nil {
			t.Fatal(err)
		}
		for form, got := range map[string]string{
			"msgpack": recorded.Repr(codec.Unpack(streamed)),
			"json":    recorded.Repr(codec.LoadJSON(codec.DumpJSON(data, codec.JSONOptions{ASCII: true}))),
			"block":   recorded.Repr(codec.LoadYAML(codec.DumpYAML(data, codec.YAMLOptions{}))),
			"flow":    recorded.Repr(codec.LoadYAML(codec.DumpYAML(data, codec.YAMLOptions{Flow: codec.FlowAlways}))),
		} {
			if got != value.Repr(data) {
				t.Fatalf("%s gave %s for %s", form, got, value.Repr(data))
			}
		}
	})
}

func TestTakenValuesOutliveLaterReads(t *testing.T) {
	sizes := rapid.SampledFrom([]int{0, 40, 5000, 64 << 10, 70_000, 300_000})
	rapid.Check(t, func(t *rapid.T) {
		var sent, got []any
		var packed []byte
		for i, size := range rapid.SliceOfN(sizes, 1, 6).Draw(t, "sizes") {
			sent = append(sent, value.ListOf(i, strings.Repeat(string(rune('a'+i)), size)))
			packed = codec.AppendPack(packed, sent[i])
		}
		stream := codec.NewStream(iotest.HalfReader(bytes.NewReader(packed)), 1<<20)
		for range sent {
			taken, err := stream.Take()
			decoded, decodeErr := taken.Unpack()
			if err != nil || decodeErr != nil {
				t.Fatal(err, decodeErr)
			}
			got = append(got, decoded)
		}
		if !value.Equal(value.ListOf(got...), value.ListOf(sent...)) {
			t.Fatal("a value changed after it was taken")
		}
	})
}

func TestOnlyATextThatIsMostOfItsMessageIsNotCopied(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, c := range []struct {
		texts  []any
		shared bool
	}{{[]any{long}, true}, {[]any{"x", long}, false}, {[]any{long, long, long}, false}} {
		packed := codec.Pack(value.ListOf(c.texts...))
		decoded, err := codec.Adopt(packed).Unpack()
		if err != nil {
			t.Fatal(err)
		}
		clear(packed) // against Adopt's rule, to show what shares the memory
		if shared := decoded.(*value.List).At(0) != c.texts[0]; shared != c.shared {
			t.Errorf("the first of %d texts: shared is %v", len(c.texts), shared)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct {
		load  func(string) (any, error)
		clean string
	}{
		{codec.LoadYAML, "# é\na:\n  - |\n    x\n    y\n  - [b?c]\n"},
		{codec.LoadJSON, "{\"a\":\n [\"x\\ny\\n\", [\"b?c\"]]}\n"},
	} {
		for _, text := range []string{"\ufeff" + c.clean, strings.ReplaceAll(c.clean, "\n", "\r\n"), strings.TrimSpace(c.clean), "\n" + c.clean + "  \n\n"} {
			if got := recorded.Repr(c.load(text)); got != `{'a': ['x\ny\n', ['b?c']]}` {
				t.Errorf("%q gave %s", text, got)
			}
		}
	}
}

func TestBadYAMLNamesLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":                "tab in the indentation, where YAML allows only spaces; line 2",
		"a:\n  b: 1\n\tc: 2\n":        "tab in the indentation, where YAML allows only spaces; line 3",
		"a: 1\nb: caf\xe9\n":          "not UTF-8 (byte 0xe9); save it as UTF-8; line 2, column 7",
		"\xff\xfea\x00":               "UTF-16",
		"a: 1\nb: \x01\n":             "control characters are not allowed; line 2",
		"a: 1\nb: 2\na: 3\n":          "conflicting ID 'a'; line 3",
		"a: 1\nb: c: d\n":             "not allowed in this context; line 2",
		"a:\n  b: 1\n  c: 2\n d: 3\n": "did not find expected key; line 4",
		"z: 0\na:\n  b:\n    - 1\n    - 2\n    c: 2\ne: 1\n": "line 6",
		"a: &a [*a]":                 "recursive alias",
		bomb:                         "aliases expand",
		strings.Repeat("[", 200_000): "depth",
	} {
		if _, err := codec.LoadYAML(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	for _, bomb := range []string{"\xdd\xff\xff\xff\xff", "\xdf\xff\xff\xff\xff", "\xc6\xff\xff\xff\xff", "\x01\x02", strings.Repeat("\x91", 1<<20)} {
		if _, err := codec.Unpack([]byte(bomb)); err == nil {
			t.Errorf("Unpack took %.10q", bomb)
		}
	}
	if _, err := codec.LoadJSON(strings.Repeat("[", 200_000)); err == nil {
		t.Error("LoadJSON took 200,000 brackets")
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(codec.Pack(value.DictOf("a", value.ListOf(1, 2.5, nil, value.Bytes("\xff")))))
	f.Fuzz(func(t *testing.T, packed []byte) {
		taken, _ := codec.NewStream(bytes.NewReader(packed), 1<<16).Take()
		_, _ = taken.UnpackWire()
		if data, err := codec.Unpack(packed); err == nil {
			if _, err := codec.Unpack(codec.Pack(data)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("a: &x [1, 0644, \"\\/\", b?c]\nb: {<<: {c: *x}}")
	f.Add(`{"a": [1e3, NaN, "\ud83d\ude00"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		codec.ParseArgs([]string{text})
		for _, load := range []func(string) (any, error){codec.LoadYAML, codec.LoadJSON} {
			if data, err := load(text); err == nil {
				if _, err := codec.LoadJSON(codec.DumpJSON(data, codec.JSONOptions{})); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
