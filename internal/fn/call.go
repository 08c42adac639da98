package fn

import (
	"sync"

	"brine/internal/value"
)

// Call is the data that differs from one call to the next. Services reach a
// function through its module's constructor, never through here.
type Call struct {
	// JID names the job or run that the call is part of, and so is the cause
	// of whatever the call publishes or fires.
	JID  string
	User string
	// Published is the job as it was published, if a job or salt-call names this very function.
	Published *value.Dict
	// Saltenv and Pillarenv are those of the SLS being rendered or run; empty elsewhere.
	Saltenv   string
	Pillarenv string
	// Test is set during a test=True state run.
	Test bool
	// Unmasked is set for templates and states, whose pillar look-ups get real text.
	Unmasked bool

	// Grains, Pillar and Opts are frozen in a job. A state run or a pillar
	// compilation swaps in clones of its own, which its templates may change.
	Grains *value.Dict
	Pillar *value.Dict
	Opts   *value.Dict

	// Memo lives as long as the job. It may be nil, and then nothing is remembered.
	Memo *Memo
}

// Memo holds what one job need not work out twice, such as the list of
// installed packages or a served file's hash.
type Memo struct {
	entries sync.Map
}

// Remember returns the job's earlier result for key, or computes it. Errors
// are not kept. As with context keys, give key a type of your own.
func Remember[K comparable, T any](memo *Memo, key K, compute func() (T, error)) (T, error) {
	if memo == nil {
		return compute()
	}
	if known, ok := memo.entries.Load(key); ok {
		return known.(T), nil
	}
	result, err := compute()
	if err == nil {
		memo.entries.Store(key, result)
	}
	return result, err
}

// Forget drops what Remember kept under key.
func Forget[K comparable](memo *Memo, key K) {
	if memo != nil {
		memo.entries.Delete(key)
	}
}
