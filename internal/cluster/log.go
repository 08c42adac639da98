package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"brine/internal/host/clock"
)

var (
	errFenced  = errors.New("its lease has run out")
	errTrimmed = errors.New("the log no longer holds the records that this master lacks")
)

// The keys of the stream's metadata.
const (
	clusterKey   = "brine_cluster"
	masterKeyKey = "brine_master_key"
)

// stream is the log: a JetStream stream with a subject for each member.
type stream struct {
	*Settings
	conn *nats.Conn
	api  jetstream.JetStream
	jetstream.Stream
}

// config asks for no consumer. The stream's leader announces each record once
// it is committed, and a member that misses one reads it by its position.
func (s *stream) config(cluster, masterKey string, first int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: s.Name, Subjects: []string{s.subject("log.>")}, FirstSeq: uint64(first),
		Storage: jetstream.FileStorage, Replicas: s.Replicas,
		// With a limit on age, the log could run out while all masters are down.
		Retention: jetstream.LimitsPolicy, Discard: jetstream.DiscardOld, MaxBytes: s.LogSize,
		DenyDelete: true, AllowDirect: true,
		// A log that is made again has other records at the same positions, which members of the old one must not hear.
		RePublish: &jetstream.RePublish{Source: s.subject("log.>"), Destination: s.subject("live-" + rand.Text() + ".>")},
		Metadata:  map[string]string{clusterKey: cluster, masterKeyKey: masterKey},
	}
}

// partSize is the most payload in one message.
func (s *stream) partSize() int {
	const most, framing = 1 << 20, 16 << 10
	return int(max(min(s.conn.MaxPayload(), most)-framing, 1))
}

// persist repeats an attempt until it succeeds, fails for good or has used up all patience.
func (s *stream) persist(ctx context.Context, attempt func(context.Context) error) error {
	began := time.Now()
	for {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(limited)
		cancel()
		if err == nil || errors.Is(err, errFenced) || errors.Is(err, errTrimmed) || time.Since(began) > patience {
			return err
		}
		if clock.Sleep(ctx, retryPause) != nil {
			return context.Cause(ctx)
		}
	}
}

// append writes a record if its member's last is still the one that it names, and returns
// its position. That condition is the member's lease, and it also makes a repeat harmless.
func (s *stream) append(ctx context.Context, r record) (position int64, err error) {
	data, movedAt := r.encode(), time.Now()
	err = s.persist(ctx, func(ctx context.Context) error {
		position, err = s.appendOnce(ctx, r.member, data, r.previous)
		if err != nil && !errors.Is(err, errFenced) && time.Since(movedAt) >= attemptTimeout && s.conn.IsConnected() {
			// The server may be the one that is cut off.
			movedAt, err = time.Now(), errors.Join(err, s.conn.ForceReconnect())
		}
		return err
	})
	return position, err
}

func (s *stream) appendOnce(ctx context.Context, member string, data []byte, previous int64) (int64, error) {
	subject := s.subject("log." + member)
	ack, err := s.api.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(uint64(previous)), jetstream.WithRetryAttempts(0))
	if err == nil {
		return int64(ack.Sequence), nil
	}
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	if refusal == nil || refusal.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence && refusal.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequenceConstant {
		return 0, err
	}
	last, lastData, lastErr := s.lastOf(ctx, member)
	switch {
	case bytes.Equal(lastData, data):
		return last, nil
	case last > previous:
		return 0, errFenced
	}
	return 0, errors.Join(err, lastErr) // an earlier attempt is under way, or a replica that lags has answered
}

// lastOf returns a member's last record, at position zero if the log holds none.
func (s *stream) lastOf(ctx context.Context, member string) (position int64, data []byte, err error) {
	last, err := s.GetLastMsgForSubject(ctx, s.subject("log."+member))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil, nil
	}
	if err != nil {
		return 0, nil, err
	}
	return int64(last.Sequence), last.Data, nil
}

// expel tries once to end a member's term. It fails if the member has written since.
func (s *stream) expel(ctx context.Context, peer Peer) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	expected := peer.Last
	if peer.Last < int64(info.State.FirstSeq) {
		expected = 0
	}
	_, err = s.appendOnce(ctx, peer.Name, record{kind: leaving, member: peer.Name, previous: peer.Last}.encode(), expected)
	return err
}

// get returns the record at a position that has been committed.
func (s *stream) get(ctx context.Context, position int64) (data []byte, err error) {
	err = s.persist(ctx, func(ctx context.Context) error {
		message, err := s.GetMsg(ctx, uint64(position))
		if err == nil {
			data = message.Data
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			if info, err := s.Info(ctx); err == nil && position < int64(info.State.FirstSeq) {
				return errTrimmed
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading record %d: %w", position, err)
	}
	return data, nil
}

// getRun returns some of the records from one position up to another.
func (s *stream) getRun(ctx context.Context, from, to int64) ([][]byte, error) {
	const atOnce = 32
	run := make([][]byte, min(to-from+1, atOnce))
	group, ctx := errgroup.WithContext(ctx)
	for i := range run {
		group.Go(func() (err error) {
			run[i], err = s.get(ctx, from+int64(i))
			return err
		})
	}
	return run, group.Wait()
}

// LogState is what JetStream says of the log.
type LogState struct {
	Leader string `salt:"leader"`
	// Behind names the replicas that are offline or lag.
	Behind []string `salt:"behind"`
	First  int64    `salt:"first"`
	Last   int64    `salt:"last"`
	Bytes  int64    `salt:"bytes"`
}

// LogState asks JetStream.
func (m *Member) LogState(ctx context.Context) (LogState, error) {
	info, err := m.stream.Info(ctx)
	if err != nil {
		return LogState{}, fmt.Errorf("asking for the state of the log: %w", err)
	}
	state := LogState{First: int64(info.State.FirstSeq), Last: int64(info.State.LastSeq), Bytes: int64(info.State.Bytes)}
	if info.Cluster != nil {
		state.Leader = info.Cluster.Leader
		for _, replica := range info.Cluster.Replicas {
			if replica.Offline || !replica.Current {
				state.Behind = append(state.Behind, replica.Name)
			}
		}
	}
	return state, nil
}
