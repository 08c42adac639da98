package metrics

import (
	"slices"
	"strings"
)

// eventKinds is a fixed list, since senders choose tags and each label costs a series.
var eventKinds = [...]string{"other", "job", "return", "auth", "key", "minion", "presence", "beacon", "run", "wheel", "reactor", "netapi"}

// kindOf returns a tag's place in eventKinds.
func kindOf(tag string) int {
	rest, ours := strings.CutPrefix(tag, "salt/")
	if !ours {
		return 0
	}
	kind, rest, _ := strings.Cut(rest, "/")
	if kind == "job" {
		switch _, rest, _ = strings.Cut(rest, "/"); {
		case strings.HasPrefix(rest, "ret/"):
			kind = "return"
		case rest != "new":
			return 0
		}
	}
	return max(slices.Index(eventKinds[:], kind), 0)
}
