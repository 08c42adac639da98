package reaction

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		glob, tag string
		want      bool
	}{
		{"salt/beacon/*/service/", "salt/beacon/web1/service/nginx", true},
		{"salt/beacon/*/inotify/", "salt/beacon/web1/inotify//etc/motd", true},
		{"salt/beacon/*/diskusage/", "salt/beacon/web1/diskusage/", true},
		{"salt/beacon/db*/service/", "salt/beacon/web1/service/nginx", false},
		{"salt/beacon/*/service/", "salt/beacon/web1/inotify//etc/service/x", false},
		{"salt/beacon/*/", "salt/beacon/web1/service/nginx", false},
		{"app/", "app/deployed", false},
	} {
		if Covers(c.glob, c.tag) != c.want {
			t.Errorf("%s on %s: want %v", c.glob, c.tag, c.want)
		}
	}
}

func TestIndexAgreesWithTryingEveryRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rules []Rule
		for i, glob := range rapid.SliceOf(rapid.StringMatching(`(salt/beacon/)?([ab/*?]|\[ab\]|\[!a\]|\[){0,6}`)).Draw(t, "globs") {
			rules = append(rules, Rule{glob, []string{fmt.Sprint(i)}})
		}
		tag := rapid.StringMatching(`(salt/beacon/)?[ab/\[]{0,6}`).Draw(t, "tag")
		var want []string
		for _, rule := range rules {
			if Covers(rule.Pattern, tag) {
				want = append(want, rule.Files...)
			}
		}
		if got := NewIndex(rules).Match(tag); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, size := range []int{10, 1000} {
		var rules []Rule
		for i := range size {
			rules = append(rules, Rule{fmt.Sprintf("salt/beacon/*/service/app%d/*", i), []string{"x"}})
		}
		index := NewIndex(rules)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				index.Match("salt/beacon/web1/service/app7/down")
			}
		})
	}
}
