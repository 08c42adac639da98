package proto

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"
)

// Tags that hold no job or minion id.
const (
	TagAuth            = "salt/auth"
	TagKey             = "salt/key"
	TagRotation        = "key"
	TagLegacyStart     = "minion_start"
	TagPresent         = "salt/presence/present"
	TagPresenceChanged = "salt/presence/change"
)

// JobTag is salt/job/<jid>/<stage>, such as new or publish.
func JobTag(jid, stage string) string { return "salt/job/" + jid + "/" + stage }

// ReturnTag announces one minion's return.
func ReturnTag(jid, id string) string { return "salt/job/" + jid + "/ret/" + id }

// RunTag is salt/run/<jid>/<stage>.
func RunTag(jid, stage string) string { return "salt/run/" + jid + "/" + stage }

// WheelTag is salt/wheel/<jid>/<stage>.
func WheelTag(jid, stage string) string { return "salt/wheel/" + jid + "/" + stage }

// StartTag announces that a minion is ready for jobs.
func StartTag(id string) string { return "salt/minion/" + id + "/start" }

// DroppedTag announces how many beacon events a minion's full spool let go.
func DroppedTag(id string) string { return "salt/minion/" + id + "/dropped" }

// MinionSocket is the path of one of a minion's local sockets: pub, pull or call.
func MinionSocket(sockDir, id, role string) string {
	digest := sha256.Sum256([]byte(id))
	return filepath.Join(sockDir, "minion_event_"+hex.EncodeToString(digest[:5])+"_"+role+".ipc")
}

// BeaconPrefix begins the tag of each beacon's event.
const BeaconPrefix = "salt/beacon/"

// IsBeacon reports whether a tag is that of a beacon's event.
func IsBeacon(tag string) bool { return strings.HasPrefix(tag, BeaconPrefix) }
