package transport

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"

	"brine/internal/codec"
	"brine/internal/pki"
	"brine/internal/proto"
	"brine/internal/value"
)

const (
	maxSubscribers = 65536
	// maxUnsigned broadcasts may wait for their signatures; then Publish waits too.
	maxUnsigned = 256
	// broadcastTopic is what every minion with zmq_filtering subscribes to.
	broadcastTopic = "broadcast"
	// rotationCheck is how soon a request to rotate is seen when nothing is published.
	rotationCheck = 5 * time.Second
)

// broadcaster publishes jobs to Python minions. Signatures are made in
// parallel, and sent in the order of their serials.
type broadcaster struct {
	server  *Server
	signing pki.Signing
	// ordered holds each broadcast's frame, or the promise of it.
	ordered chan chan []byte
	stopped chan struct{}

	keyMu  sync.Mutex
	shared *sharedKey
	// rotations wakes run to announce a new key.
	rotations chan struct{}

	mu sync.RWMutex
	// subscribers says of each whether it wants a topic frame.
	subscribers map[*conn]bool
}

type sharedKey struct {
	*pki.Crypticle
	signature func() []byte
	made      time.Time
	serial    int64
	// holders were given the key, and checked is the state of the accepted keys in which all still had theirs.
	holders map[string]*pki.Credential
	checked pki.Version
}

func newBroadcaster(s *Server) (*broadcaster, error) {
	signing, err := pki.ParseSigning(s.cfg.PublishSigning)
	if err != nil {
		return nil, fmt.Errorf("publish_signing_algorithm: %w", err)
	}
	b := &broadcaster{
		server: s, signing: signing, ordered: make(chan chan []byte, maxUnsigned), stopped: make(chan struct{}),
		rotations: make(chan struct{}, 1), subscribers: map[*conn]bool{},
	}
	pki.TakeRotationRequest(s.cfg.CacheDir)
	b.shared = b.newKey()
	return b, nil
}

func (b *broadcaster) newKey() *sharedKey {
	crypticle := pki.NewCrypticle()
	return &sharedKey{Crypticle: crypticle, made: time.Now(), holders: map[string]*pki.Credential{}, signature: sync.OnceValue(func() []byte {
		return pki.SignX931(b.server.identity.Private, keyDigest(crypticle.KeyString()))
	})}
}

// keyDigest is what the inner signature of a sign-in reply covers.
func keyDigest(key string) []byte {
	digest := sha256.Sum256([]byte(key))
	return hex.AppendEncode(nil, digest[:])
}

// currentKey rotates first if that is due, so that no job is sealed for a deleted minion. It needs keyMu.
func (b *broadcaster) currentKey() *sharedKey {
	if b.expired() || b.holderLeft() {
		b.rotate()
	}
	return b.shared
}

func (b *broadcaster) expired() bool {
	return pki.TakeRotationRequest(b.server.cfg.CacheDir) || b.server.outlived(b.shared.made)
}

// holderLeft notices a key file that was removed by other means than salt-key.
func (b *broadcaster) holderLeft() bool {
	if len(b.shared.holders) == 0 || !b.server.cfg.RotateAESKey {
		return false
	}
	version, settled := b.server.keys.Listing(pki.Accepted)
	if settled && version == b.shared.checked {
		return false
	}
	for _, holder := range b.shared.holders {
		if !holder.Valid() {
			return true
		}
	}
	if settled {
		b.shared.checked = version
	}
	return false
}

// Excuse keeps the removal of id's key from replacing the broadcast key.
func (s *Server) Excuse(id string) {
	s.broadcast.keyMu.Lock()
	defer s.broadcast.keyMu.Unlock()
	delete(s.broadcast.shared.holders, id)
}

func (b *broadcaster) rotate() {
	b.shared = b.newKey()
	select {
	case b.rotations <- struct{}{}:
	default:
	}
}

// Rotate replaces the broadcast key. Python minions sign in again at the next job.
func (s *Server) Rotate() {
	s.broadcast.keyMu.Lock()
	defer s.broadcast.keyMu.Unlock()
	pki.TakeRotationRequest(s.cfg.CacheDir)
	s.broadcast.rotate()
}

func (b *broadcaster) sharedKey(holder *pki.Credential) (key string, signature []byte) {
	b.keyMu.Lock()
	shared := b.shared
	if earlier := shared.holders[holder.ID]; earlier != nil && !earlier.Valid() && b.server.cfg.RotateAESKey || b.expired() {
		b.rotate()
		shared = b.shared
	}
	shared.holders[holder.ID], shared.checked = holder, pki.Version{}
	b.keyMu.Unlock()
	return shared.KeyString(), shared.signature()
}

func (b *broadcaster) port() int { return b.server.publishes.Addr().(*net.TCPAddr).Port }

func (b *broadcaster) publish(load *value.Dict) {
	if b.count() == 0 {
		return
	}
	numbered, frame := load.Copy(), make(chan []byte, 1)
	b.keyMu.Lock()
	defer b.keyMu.Unlock()
	key := b.currentKey()
	key.serial++
	numbered.Set("serial", key.serial)
	sealed := key.Seal("", codec.Pack(numbered))
	select {
	case b.ordered <- frame:
		go func() { frame <- b.sign(sealed) }()
	case <-b.stopped:
	}
}

func (b *broadcaster) sign(sealed []byte) []byte {
	outer := value.DictOf("enc", "aes", "load", value.Bytes(sealed))
	if b.server.cfg.SignPublishes {
		signature, err := b.signing.Sign(b.server.identity.Private, sealed)
		if err != nil {
			b.server.log.Error("Cannot sign a job", "err", err)
			return nil
		}
		outer.Update(value.DictOf("sig_algo", b.signing.String(), "sig", value.Bytes(signature)))
	}
	return appendFrame(nil, 0, codec.Pack(outer))
}

func (b *broadcaster) run(ctx context.Context) {
	b.server.work.Go(func() { b.watchKey(ctx) })
	defer close(b.stopped)
	topic := appendFrame(nil, flagMore, []byte(broadcastTopic))
	for {
		select {
		case promise := <-b.ordered:
			if frame := <-promise; frame != nil {
				b.fanOut(topic, frame)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (b *broadcaster) watchKey(ctx context.Context) {
	check := time.NewTicker(rotationCheck)
	defer check.Stop()
	for {
		select {
		case <-check.C:
			b.keyMu.Lock()
			b.currentKey()
			b.keyMu.Unlock()
		case <-b.rotations:
			b.server.handler.Announce(proto.TagRotation, value.DictOf("rotate_aes_key", true))
		case <-ctx.Done():
			return
		}
	}
}

func (b *broadcaster) fanOut(topic, frame []byte) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for c, filtering := range b.subscribers {
		if filtering {
			c.post(topic, frame)
		} else {
			c.post(frame)
		}
	}
}

// serveSubscriber sees from the topics whether a minion has zmq_filtering on,
// so the master needs no such option.
func (b *broadcaster) serveSubscriber(_ context.Context, c *conn) error {
	if err := c.handshake(zmq4.Pub); err != nil {
		return err
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscribers, c)
	}()
	for {
		request, err := c.next()
		if err != nil {
			return err
		}
		if topic := string(request); topic == "\x01" || topic == "\x01"+broadcastTopic {
			if err := b.subscribe(c, topic != "\x01"); err != nil {
				return err
			}
		}
	}
}

// subscribe keeps a connection for good only if a Python minion has signed in
// for it: the publish port has no authentication of its own.
func (b *broadcaster) subscribe(c *conn, filtering bool) error {
	b.server.mu.RLock()
	signedIn := len(b.server.sessions)
	b.server.mu.RUnlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.subscribers) >= maxSubscribers {
		return errors.New("too many subscribers")
	}
	b.subscribers[c] = filtering
	if len(b.subscribers) <= 2*signedIn {
		b.server.conns.trust(c)
	}
	return nil
}

func (b *broadcaster) count() int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.subscribers)
}

// SubscriberAddrs returns the addresses on the publish port, from which the presence of Python minions is guessed.
func (s *Server) SubscriberAddrs() []netip.Addr {
	s.broadcast.mu.RLock()
	defer s.broadcast.mu.RUnlock()
	addrs := make([]netip.Addr, 0, len(s.broadcast.subscribers))
	for c := range s.broadcast.subscribers {
		addrs = append(addrs, c.raw.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
	}
	return addrs
}
