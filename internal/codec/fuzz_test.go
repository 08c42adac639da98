package codec_test

import (
	"strings"
	"testing"

	"brine/internal/codec"
	"brine/internal/value"
)

// FuzzTextStaysText holds the resolver against the writer: no text may come back as anything else.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"yes", "0644", "1_000", "1:20", "1e3", ".inf", "~", "0x1f", "2024-01-01", "<<", "a: b", " a\n\n b ", "é\u2028"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		data := value.DictOf(text, value.ListOf(text))
		written := codec.DumpYAML(data, codec.YAMLOptions{})
		if read, err := codec.LoadYAML(written); err != nil || !value.Equal(read, data) {
			t.Fatalf("%q came back as %s, %v", written, value.Repr(read), err)
		}
	})
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"a=1", "a==b", `pillar={"a": [1, no]}`, "'a=b'", "1_000", "# x", "a.b-c=None", "- x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if args, kwargs := codec.ParseArgs([]string{word}); len(args)+kwargs.Len() != 1 {
			t.Fatalf("one word gave %v and %v", args, kwargs)
		}
	})
}

func TestAnArgumentsAliasesStayInProportion(t *testing.T) {
	const bomb = "[&a [x,x,x,x,x,x], &b [*a,*a,*a,*a,*a,*a], &c [*b,*b,*b,*b,*b,*b], [*c,*c,*c,*c,*c,*c]]"
	if got := codec.ParseArg(bomb); got != bomb {
		t.Errorf("got %.80s", value.Repr(got))
	}
	if got := value.Repr(codec.ParseArg("[&a [1, 2], *a]")); got != "[[1, 2], [1, 2]]" {
		t.Errorf("got %s", got)
	}
}
