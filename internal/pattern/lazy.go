package pattern

import (
	"regexp"
	"sync"
)

// Lazy compiles one of Go's expressions on first use, so that a command's start does not pay for it.
func Lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
