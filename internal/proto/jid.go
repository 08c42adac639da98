// Package proto holds what master and minion agree on above the transport:
// job ids, time stamps, event tags and the shapes of messages.
package proto

import (
	"strings"
	"sync/atomic"
	"time"
)

const (
	jidLayout   = "20060102150405.000000"
	jidLength   = 20
	stampLayout = "2006-01-02T15:04:05.000000"
)

// RequestJID in a return asks the master to allot the job id.
const RequestJID = "req"

// CallerTarget stands for the target of a job that salt-call runs.
const CallerTarget = "salt-call"

var lastJID atomic.Int64

// JIDLanes is how many masters can allot job ids without a clash.
const JIDLanes = 16

// jidLane is one more than this process's lane, or zero if it has all job ids to itself.
var jidLane atomic.Int64

// TakeJIDLane keeps NewJID to the microseconds that leave this remainder by JIDLanes.
func TakeJIDLane(lane int) { jidLane.Store(int64(lane) + 1) }

// NewJID returns a job id for now. No two calls in a process give the same one.
func NewJID() string {
	for {
		last := lastJID.Load()
		next := max(time.Now().UnixMicro(), last+1)
		if lane := jidLane.Load() - 1; lane >= 0 {
			next += (lane - next%JIDLanes + JIDLanes) % JIDLanes
		}
		if lastJID.CompareAndSwap(last, next) {
			return JIDAt(time.UnixMicro(next))
		}
	}
}

// JIDAt is the job id of an instant: YYYYMMDDhhmmssffffff in UTC.
func JIDAt(t time.Time) string {
	text := t.UTC().AppendFormat(make([]byte, 0, len(jidLayout)), jidLayout)
	return string(append(text[:14], text[15:]...))
}

// JIDTime is the reverse of JIDAt. It accepts the _pid suffix of unique_jid.
func JIDTime(jid string) (time.Time, bool) {
	jid, _, _ = strings.Cut(jid, "_")
	if len(jid) != jidLength {
		return time.Time{}, false
	}
	t, err := time.Parse(jidLayout, jid[:14]+"."+jid[14:])
	return t, err == nil
}

// ValidJID reports whether jid is safe in a tag or a path. Users may choose
// their own job ids, so it need not be a time.
func ValidJID(jid string) bool {
	return jid != "" && len(jid) <= 128 && jid[0] != '.' && !strings.ContainsFunc(jid, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`/\*?[]`, r)
	})
}

// Stamp is an event's _stamp, as Salt 3008 writes it.
func Stamp(t time.Time) string {
	text := t.UTC().AppendFormat(make([]byte, 0, 32), stampLayout)
	return string(append(text, "+00:00"...))
}

// ParseStamp reads the _stamp of either release.
func ParseStamp(stamp string) (time.Time, bool) {
	t, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(stamp, "+00:00"))
	return t, err == nil
}
