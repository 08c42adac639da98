package transport

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A cluster has other masters to turn to, so a minion soon gives up on one.
const (
	clusterHeartbeat = 1250 * time.Millisecond
	clusterDial      = 2 * time.Second
)

// ClusterOf returns the same text for sessions with masters of one cluster, and none for a single master.
func ClusterOf(session Session) string {
	if s, ok := session.(*channelSession); ok {
		return s.cluster
	}
	return ""
}

// Add puts more masters on the failover list.
func (u *Uplink) Add(masters []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.masters = append(u.masters, masters...)
}

// order returns the masters to try, and how long each has to take the connection.
func (u *Uplink) order() ([]string, time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.clustered {
		return slices.Clone(u.masters), clusterDial
	}
	return slices.Clone(u.masters), 2 * dialTimeout
}

// spread draws a master when the list first turns out to be a cluster, and reports whether it is another.
func (u *Uplink) spread(session Session, master string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	cfg := u.dialer.cfg
	if u.clustered || ClusterOf(session) == "" {
		return false
	}
	if u.clustered = true; cfg.Failback || cfg.RandomMaster || cfg.MasterShuffle {
		return false
	}
	shuffle(u.masters)
	return u.masters[0] != master
}

// demote has a lost master of a cluster tried last, and its minions share out the others.
func (u *Uplink) demote(lost string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.clustered && !u.dialer.cfg.Failback {
		others := slices.DeleteFunc(u.masters, func(master string) bool { return master == lost })
		shuffle(others)
		u.masters = append(others, lost)
	}
}

func shuffle(masters []string) {
	rand.Shuffle(len(masters), func(i, j int) { masters[i], masters[j] = masters[j], masters[i] })
}
