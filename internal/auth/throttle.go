package auth

import (
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxTracked bounds each of the throttle's tables.
	maxTracked = 50_000
	// familiarFor is how long a login spares its user, at its origin, the limits that others can use up.
	familiarFor = 30 * 24 * time.Hour
)

// attempt is who tries from where. With either part empty it stands for all attempts that share the other.
type attempt struct{ origin, user string }

func attemptOf(c Credentials) attempt {
	origin := c.Origin
	if address, err := netip.ParseAddr(origin); err == nil && address.Is6() && !address.Is4In6() {
		network, _ := address.Prefix(64) // one subscriber has all of these
		origin = network.String()
	}
	user := strings.ToLower(c.Eauth + "/" + strings.TrimSpace(c.Username))
	return attempt{"@" + origin, strings.Clone(user[:min(len(user), MaxName)])}
}

// allowance is a burst of failures, and how soon one more is forgiven.
func (a attempt) allowance() *rate.Limiter {
	switch {
	case a.user == "":
		return rate.NewLimiter(rate.Every(2*time.Second), 50)
	case a.origin == "":
		return rate.NewLimiter(rate.Every(2*time.Second), 100)
	}
	return rate.NewLimiter(rate.Every(6*time.Second), 10)
}

func (a attempt) accounts() []attempt { return []attempt{a, {origin: a.origin}, {user: a.user}} }

// throttle counts failed logins. The zero value is ready.
type throttle struct {
	mu       sync.Mutex
	failures map[attempt]*rate.Limiter
	familiar map[attempt]time.Time
}

func (t *throttle) allows(a attempt) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	accounts := a.accounts()
	if time.Since(t.familiar[a]) < familiarFor {
		accounts = accounts[:1]
	}
	for _, account := range accounts {
		if left := t.failures[account]; left != nil && left.Tokens() < 1 {
			return false
		}
	}
	return true
}

func (t *throttle) failed(a attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures = withRoom(t.failures, func(left *rate.Limiter) bool { return left.Tokens() >= float64(left.Burst()) })
	for _, account := range a.accounts() {
		if t.failures[account] == nil {
			t.failures[account] = account.allowance()
		}
		t.failures[account].Reserve()
	}
}

func (t *throttle) succeeded(a attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.familiar = withRoom(t.familiar, func(last time.Time) bool { return time.Since(last) >= familiarFor })
	t.familiar[a] = time.Now()
}

// withRoom frees a tenth of a full table: what is stale, and then any.
func withRoom[V any](table map[attempt]V, stale func(V) bool) map[attempt]V {
	if table == nil {
		return map[attempt]V{}
	}
	if len(table) >= maxTracked {
		maps.DeleteFunc(table, func(_ attempt, v V) bool { return stale(v) })
		maps.DeleteFunc(table, func(attempt, V) bool { return len(table) > maxTracked*9/10 })
	}
	return table
}
