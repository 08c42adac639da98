package master

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/fn"
	"brine/internal/job"
	"brine/internal/journal"
	"brine/internal/pattern"
	"brine/internal/pki"
	"brine/internal/transport"
	"brine/internal/value"
)

var testPair = sync.OnceValues(func() (*pki.Pair, error) { return pki.Generate(2048) })

// site is a running master on loopback, with the accepted minions web1 and db1.
// Tests speak as a minion where the transport would, after it has authenticated one.
type site struct {
	*Master
	t      testing.TB
	dir    string
	client client.Client
	stop   func()
}

func newSite(t testing.TB, options string) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.write("master", fmt.Sprintf("root_dir: %[1]s\ninterface: 127.0.0.1\nmaster: 127.0.0.1\nret_port: 0\npublish_port: 0\nid: boss\n"+
		"enable_fqdns_grains: false\nfile_roots: {base: [%[1]s/srv]}\npillar_roots: {base: [%[1]s/pillar]}\n%s", s.dir, options))
	pair, err := testPair()
	s.check(err)
	keys := pki.NewDir(filepath.Join(s.dir, "etc/salt/pki/master"))
	s.check(keys.Create())
	s.check(pair.Save(keys.Path(), "master", ""))
	for _, id := range []string{"web1", "db1"} {
		s.check(keys.Write(pki.Accepted, id, pair.Public))
	}
	s.start()
	t.Cleanup(func() { s.stop() })
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(text), 0o600))
}

func (s *site) start() {
	cfg, err := config.LoadMaster(s.dir, nil)
	s.check(err)
	s.check(os.MkdirAll(cfg.SockDir, 0o755))
	m, err := open(cfg, slog.New(slog.DiscardHandler))
	s.check(err)
	s.Master, s.client = m, client.Client{SockDir: cfg.SockDir, User: "ops"}
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- m.run(ctx, func() { close(ready) }, nil) }()
	select {
	case <-ready:
	case err := <-ended:
		s.t.Fatal(err)
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		s.check(<-ended)
		s.check(m.store.Close())
	})
}

func (s *site) restart() {
	s.stop()
	s.start()
}

func (s *site) dict(yaml string) *value.Dict {
	s.t.Helper()
	loaded, err := codec.LoadYAML(yaml)
	s.check(err)
	return loaded.(*value.Dict)
}

// ask sends a Python minion's request and returns the reply's repr.
func (s *site) ask(id, cmd, yaml string) string {
	s.t.Helper()
	load := s.dict(yaml)
	load.Update(value.DictOf("id", id, "cmd", cmd))
	reply, err := minionSide{s.Master}.Request(s.t.Context(), transport.Request{ID: id, Cmd: cmd, Load: load})
	if err != nil {
		return "error"
	}
	return value.Repr(reply)
}

// call is salt-run, or the wheel for a name that begins with @.
func (s *site) call(line ...string) client.RunResult {
	s.t.Helper()
	name, wheel := strings.CutPrefix(line[0], "@")
	result, err := s.client.Run(s.t.Context(), client.RunRequest{Wheel: wheel, Fun: name, Arg: fn.JoinArgs(codec.ParseArgs(line[1:]))}, client.RunObserver{})
	s.check(err)
	return result
}

func (s *site) says(line ...string) string { return value.Repr(s.call(line...).Value) }

func (s *site) publish(tgt, tgtType string) string {
	published, err := s.jobs.Publish(s.t.Context(), job.Spec{Tgt: tgt, TgtType: tgtType, Fun: "test.ping", User: "ops"})
	s.check(err)
	return published.JID
}

func (s *site) events(glob string) (found []*journal.Event) {
	s.check(s.store.Commit(s.t.Context(), &journal.Group{}))
	for event, err := range s.store.Events(0) {
		if s.check(err); pattern.MatchGlob(glob, event.Tag) {
			found = append(found, event)
		}
	}
	return found
}

func (s *site) equal(got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Errorf("got  %v\nwant %v", got, want)
	}
}

// shape is an event's data without its stamp.
func shape(event *journal.Event) string {
	data := event.Data().Copy()
	data.Delete("_stamp")
	return data.String()
}
