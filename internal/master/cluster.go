package master

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"brine/internal/cluster"
	"brine/internal/config"
	"brine/internal/inventory"
	"brine/internal/journal"
	"brine/internal/orchestrate"
	"brine/internal/pki"
	"brine/internal/proto"
)

const (
	// rejoinPause is the time between tries to get into the cluster.
	rejoinPause = 500 * time.Millisecond
	// sweepEvery is how often the leader looks for runs whose master is gone, besides when one goes.
	sweepEvery = 5 * time.Second
)

// errNotServing keeps a command from writing to a store that must hold only what the log does.
var errNotServing = errors.New("this master belongs to a cluster and is not serving: start it, or give the command on another master")

// membership is what a master has besides while it is a member of a cluster.
type membership struct {
	*Master
	member *cluster.Member
	mirror *cluster.Keys
	fleet  fleet
	shares shares

	orchestrations *orchestrate.Service

	// changed receives when a member has come or gone.
	changed chan struct{}
	// elected receives once, when this master has become the leader and has taken up the jobs that are under way.
	elected  chan error
	takeOver sync.Once
}

// runClustered is the daemon in a cluster. Each term builds the master anew,
// so that nothing that it knew or meant to do outlasts its lease.
func runClustered(ctx context.Context, cfg *config.Master, log *slog.Logger, ready func(), reloads <-chan os.Signal) error {
	settings, err := cluster.ParseSettings(cfg.Cluster, cfg.ID)
	if err != nil {
		return err
	}
	ready = sync.OnceFunc(ready)
	for complaint := ""; ; {
		err := serveTerm(ctx, cfg, settings, log, func() { complaint = ""; ready() }, reloads)
		if ctx.Err() != nil {
			return nil
		}
		if !errors.Is(err, cluster.ErrApart) && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return err
		}
		if ready(); err.Error() != complaint {
			complaint = err.Error()
			log.Error("Not serving until the cluster can be joined", "err", err)
		}
		time.Sleep(rejoinPause)
		if fresh, err := cfg.Reload(); err == nil { // or edited rules would be undone
			cfg = fresh
		}
	}
}

func serveTerm(ctx context.Context, cfg *config.Master, settings cluster.Settings, log *slog.Logger, ready func(), reloads <-chan os.Signal) (err error) {
	opts := cluster.Options{Settings: settings, Store: storeOptions(cfg, log), Log: log}
	if opts.MasterKey, err = fingerprint(pki.Load(cfg.PKIDir, "master", cfg.KeyPass)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	opts.Found = func(store *journal.Journal) (string, []journal.Row, error) {
		masterKey, keyErr := fingerprint(pki.LoadOrCreate(cfg.PKIDir, "master", cfg.KeySize, cfg.KeyPass))
		dir := pki.NewDir(cfg.PKIDir)
		keys, dirErr := cluster.FirstKeys(dir, store)
		cached, err := inventory.New(inventoryOptions(cfg, dir, store)).Adopt()
		return masterKey, append(keys, cached...), errors.Join(keyErr, dirErr, err)
	}
	member, err := cluster.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, member.Close()) }()
	m, err := build(cfg, log, member.Store, &membership{member: member, changed: make(chan struct{}, 1), elected: make(chan error, 1)})
	if err != nil {
		return err
	}
	return m.run(ctx, ready, reloads)
}

func fingerprint(pair *pki.Pair, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return pki.Fingerprint(pki.CleanKey(pair.Public), "sha256")
}

// join takes the place of a single master's recovery.
func (s *membership) join(ctx context.Context) (err error) {
	if s.mirror, err = cluster.MirrorKeys(s.keys, s.store, s.log); err != nil {
		return err
	}
	s.keys.Changed = s.mirror.Share
	if err := s.loadFleet(); err != nil {
		return err
	}
	s.member.Ahead, s.member.Stored, s.member.Changed = s.mirror.Apply, s.hear, s.regroup
	if err := s.member.Join(ctx); err != nil {
		return err
	}
	self := s.member.Self()
	s.runs.Owner, s.wire.Cluster = self.Term, s.member.ID()
	proto.TakeJIDLane(self.Lane)
	s.regroup(s.member.View())
	s.log.Info("Joined the cluster", "member", self.Name, "term", self.Term)
	s.services = append(s.services, s.relay, s.watchStock, s.lead, func(ctx context.Context) error {
		s.mirror.Watch(ctx, s.log)
		return nil
	})
	return errors.Join(s.answerForReactor(), statusQuestion.Answer(s.member, s.ownStatus), steerQuestion.Answer(s.member, s.orchestrations.Steer))
}

// hear is called for each group that the store has taken, in the log's order.
func (s *membership) hear(g *journal.Group, own bool) {
	for _, row := range g.Rows {
		if row.Bucket == presenceBucket {
			s.hearPresence(row)
		} else if !own {
			s.inventory.Outdate(row)
		}
	}
	for _, event := range g.Events {
		if s.shares.hearEnding(event); !own {
			s.hearOfMinion(event)
		}
	}
	for _, note := range g.Notes {
		s.hearNote(note, own)
	}
}

// regroup is called between commits, so that no return is stored while the jobs are being taken up.
func (s *membership) regroup(view cluster.View) {
	s.forgetPlaces(view)
	if term := s.member.Self().Term; len(view.Members) > 0 && view.Members[0].Term == term {
		s.takeOver.Do(func() { s.elected <- s.jobs.Recover() })
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// lead does what only one master may, once this one is the oldest member. It stays that for the rest of its term.
func (s *membership) lead(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.elected:
		if err != nil {
			return err
		}
	}
	s.log.Info("This master now leads the cluster")
	for _, id := range s.fleet.connected() {
		s.jobs.Connected(id)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, duty := range append(s.duties, s.sweep) {
		group.Go(func() error { return duty(ctx) })
	}
	return group.Wait()
}

// sweep clears up after the masters that have gone.
func (s *membership) sweep(ctx context.Context) error {
	for tick := time.Tick(sweepEvery); ; {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-s.changed:
			err = s.sweepPresence(s.member.View())
		case <-tick:
		}
		if err := errors.Join(err, s.runs.RecoverFrom(s.member.View().Ended)); err != nil {
			return err
		}
	}
}

// catchUp returns once the store holds all that any master has acknowledged.
func (s *membership) catchUp(ctx context.Context) error { return s.store.Commit(ctx, &journal.Group{}) }

// beginCommand lets a command see all that was done before it on any master: a new key, a revoked token.
func (s *membership) beginCommand(ctx context.Context) error {
	err := s.catchUp(ctx)
	if errors.Is(err, journal.ErrClosed) {
		<-ctx.Done() // the term is over, so the caller is about to lose its connection, and can try again
	}
	return err
}
