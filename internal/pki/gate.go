package pki

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"brine/internal/proto"
	"brine/internal/value"
)

// MaxKeyText bounds the text of a public key.
const MaxKeyText = 8 << 10

// ErrInvalid is a sign-in whose id or key can never be accepted.
var ErrInvalid = errors.New("invalid sign-in")

// Policy says which keys are accepted or rejected without an operator.
type Policy struct {
	Open, AutoAccept                                bool
	AutosignFile, AutorejectFile, AutosignGrainsDir string
	// StubLifetime is how long a file in minions_autosign counts; zero means for ever.
	StubLifetime time.Duration
	// Permissive trusts files that their group can write.
	Permissive bool
	MaxPending int
}

// Gate decides sign-ins, and files the keys that they offer.
type Gate struct {
	dir    *Dir
	policy Policy
	log    *slog.Logger

	mu      sync.Mutex
	pending int
	counted time.Time
}

// NewGate returns the gate of a key directory.
func NewGate(dir *Dir, policy Policy, log *slog.Logger) *Gate {
	return &Gate{dir: dir, policy: policy, log: log}
}

// Credential is an accepted key as it was at a sign-in.
type Credential struct {
	ID     string
	dir    *Dir
	digest [sha256.Size]byte

	mu      sync.Mutex
	version Version
}

// Valid reports whether the same key is still accepted. It usually costs one stat.
func (c *Credential) Valid() bool {
	version := c.dir.Version(Accepted, c.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if version == c.version {
		return version != Version{}
	}
	text, err := c.dir.Read(Accepted, c.ID)
	if err != nil || sha256.Sum256([]byte(CleanKey(text))) != c.digest {
		return false
	}
	c.version = version
	return true
}

// Admit returns the act of the salt/auth event, with a credential when that is
// "accept". An error other than ErrInvalid is a passing fault.
func (g *Gate) Admit(id, public string, grains *value.Dict) (string, *Credential, error) {
	if err := CheckID(id); err != nil {
		return "", nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	public = CleanKey(public)
	if _, err := ParsePublic(public); err != nil || len(public) > MaxKeyText {
		return "", nil, fmt.Errorf("%w: %q offers no usable RSA key", ErrInvalid, id)
	}
	credential := &Credential{ID: id, dir: g.dir, digest: sha256.Sum256([]byte(public))}
	if credential.Valid() && (g.policy.Open || !g.dir.Has(Rejected, id)) {
		return proto.ActAccept, credential, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	act, err := g.file(id, public, grains)
	if err != nil || act != proto.ActAccept {
		return act, nil, err
	}
	return act, credential, nil
}

// file decides about a key that is not simply the accepted one.
func (g *Gate) file(id, public string, grains *value.Dict) (string, error) {
	if !g.policy.Open && g.dir.Has(Rejected, id) {
		return proto.ActReject, nil
	}
	// Pending is read first: salt-key may be moving the key to Accepted right now.
	waiting, isPending, err := g.lookUp(Pending, id)
	if err != nil {
		return "", err
	}
	accepted, isAccepted, err := g.lookUp(Accepted, id)
	if err != nil {
		return "", err
	}
	if err := CheckNewID(id); err != nil && !isAccepted {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	rejects, unreadable := g.autorejects(id)
	switch _, damage := ParsePublic(accepted); {
	case isAccepted && accepted == public:
		return proto.ActAccept, nil
	case g.policy.Open:
		return proto.ActAccept, g.dir.Write(Accepted, id, public)
	case isAccepted && damage != nil:
		// A denial would end the minion, whose key may well be the right one.
		return "", fmt.Errorf("%s/%s/%s is damaged: restore it, or delete it and accept the key again: %w", g.dir.Path(), Accepted, id, damage)
	case isAccepted:
		return proto.ActDenied, g.deny(id, public)
	case unreadable != nil:
		return "", fmt.Errorf("autoreject_file: %w", unreadable)
	case rejects:
		return proto.ActReject, g.settle(id, public, isPending, Rejected)
	case isPending && waiting != public:
		return proto.ActDenied, g.deny(id, public)
	case g.autosigns(id, grains):
		return proto.ActAccept, g.settle(id, public, isPending, Accepted)
	case isPending:
		return proto.ActPend, nil
	case !g.roomToWait():
		return proto.ActFull, nil
	}
	return proto.ActPend, g.dir.Write(Pending, id, public)
}

func (g *Gate) lookUp(state State, id string) (text string, found bool, err error) {
	text, err = g.dir.Read(state, id)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return CleanKey(text), err == nil, err
}

func (g *Gate) deny(id, public string) error {
	if denied, _, _ := g.lookUp(Denied, id); denied == public {
		return nil
	}
	return g.dir.Write(Denied, id, public)
}

func (g *Gate) settle(id, public string, isPending bool, state State) error {
	if isPending {
		return g.dir.Move(id, Pending, state)
	}
	if state == Rejected && !g.roomToWait() {
		return nil // strangers must not fill this directory either
	}
	return g.dir.Write(state, id, public)
}

// roomToWait counts one more key that nobody has accepted. The directories are
// counted anew only now and then, so that a flood of keys costs linear time.
func (g *Gate) roomToWait() bool {
	if time.Since(g.counted) > time.Second {
		pending, _ := g.dir.List(Pending)
		g.pending, g.counted = len(pending), time.Now()
		if g.policy.AutorejectFile != "" {
			rejected, _ := g.dir.List(Rejected)
			g.pending += len(rejected)
		}
		if g.policy.MaxPending > 0 && g.pending >= g.policy.MaxPending {
			g.log.Warn("New keys are turned away: max_pending_keys is reached", "pending", g.pending)
		}
	}
	g.pending++
	return g.policy.MaxPending <= 0 || g.pending <= g.policy.MaxPending
}
