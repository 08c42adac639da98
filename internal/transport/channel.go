package transport

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// extension is the key in a sign-in and its reply that offers and grants a channel.
	extension        = "brine"
	extensionVersion = 1
	channelKeySize   = 32

	heartbeatInterval = 15 * time.Second
	// missedHeartbeats in a row end a connection.
	missedHeartbeats = 3
	// maxInFlight is how many requests a minion may have open at once.
	maxInFlight = 64
)

// kind says what a message on a channel holds. Bodies are msgpack.
type kind byte

const (
	kindHello   kind = iota + 1 // minion: whether it takes jobs. Proves that it holds its private key.
	kindRequest                 // minion: a load
	kindDeliver                 // minion: a batch from its spool
	kindAck                     // minion: {jid, matched}
	kindReply                   // master: the result of a request, batch or hello
	kindFailure                 // master: why there is no result
	kindJob                     // master: a publish load
)

// message is a kind, the number that pairs a reply with its request, and a body.
type message struct {
	kind   kind
	number uint32
	body   []byte
}

const messageHeader = 5

// side tells the two directions of a channel apart in its nonces.
type side byte

const (
	masterSide side = iota
	minionSide
)

// channel seals each message with AES-256-GCM under a key that lives as long as
// the connection. Nonces count up, so nothing can be replayed, dropped or reordered.
type channel struct {
	*conn
	side     side
	aead     cipher.AEAD
	received uint64

	sealing sync.Mutex
	sent    uint64
}

func newChannel(c *conn, key []byte, s side) (*channel, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	return &channel{conn: c, side: s, aead: aead}, err
}

func channelNonce(from side, count uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 12), byte(from), 0, 0, 0), count)
}

// checkSize refuses a body that the peer would hang up on.
func checkSize(body []byte) error {
	if len(body) > MaxMessage-1024 {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", errTooLarge, len(body), MaxMessage)
	}
	return nil
}

// postMessage never waits.
func (ch *channel) postMessage(m message) {
	if ch.enqueueMessage(m) && !ch.flushed() {
		go ch.drain()
	}
}

// sendMessage may wait for the peer.
func (ch *channel) sendMessage(m message) {
	if ch.enqueueMessage(m) && !ch.flushed() {
		ch.drain()
	}
}

func (ch *channel) enqueueMessage(m message) bool {
	size := messageHeader + len(m.body) + ch.aead.Overhead()
	frame := appendHeader(make([]byte, 0, longHeader+size), 0, size)
	start := len(frame)
	frame = append(binary.BigEndian.AppendUint32(append(frame, byte(m.kind)), m.number), m.body...)

	ch.sealing.Lock()
	defer ch.sealing.Unlock()
	ch.sent++
	return ch.enqueue(ch.aead.Seal(frame[:start], channelNonce(ch.side, ch.sent), frame[start:], nil))
}

func (ch *channel) receive() (message, error) {
	sealed, err := ch.next()
	if err != nil {
		return message{}, err
	}
	ch.received++
	plain, err := ch.aead.Open(sealed[:0], channelNonce(ch.side^1, ch.received), sealed, nil)
	if err != nil || len(plain) < messageHeader {
		return message{}, ch.failure(errors.New("a message failed authentication"))
	}
	return message{kind: kind(plain[0]), number: binary.BigEndian.Uint32(plain[1:]), body: plain[messageHeader:]}, nil
}
