package call

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"brine/internal/bind"
	"brine/internal/codec"
	"brine/internal/compat"
	"brine/internal/config"
	"brine/internal/minion"
	"brine/internal/node"
	"brine/internal/proto"
	"brine/internal/value"
)

// session is this machine for the length of one command.
type session struct {
	*node.Node
	caller *minion.Caller
}

// open returns a session whose facts are loaded, as far as the command needs them.
func open(ctx context.Context, cfg *config.Minion, log *slog.Logger, command []string) (*session, error) {
	caller := minion.NewCaller(ctx, cfg, log)
	opts := node.Options{Config: cfg, Log: log, Daemon: caller.Call}
	// A refused file may be the one that names the master, or its key.
	if unsound := cfg.Inspection != nil && cfg.Inspection.Refuses(); !unsound && !minion.Masterless(cfg) {
		opts.Link, opts.Outbox = caller, caller
	}
	s := &session{node.New(opts), caller}
	caller.Grains = s.Grains
	if needsFacts(command) || len(cfg.AutosignGrains) > 0 {
		if err := s.Load(ctx); err != nil {
			s.close()
			return nil, err
		}
	}
	s.OnFacts(s.tellDaemon)
	return s, nil
}

// needsFacts is false for what must be quick, or must work while the master is away.
func needsFacts(command []string) bool {
	if fun, words := command[0], command[1:]; fun == "event.send" {
		const beforeWithGrains = 4 // tag, data, preload, with_env
		positional := slices.DeleteFunc(slices.Clone(words), func(word string) bool { _, _, keyword := codec.CutKeyword(word); return keyword })
		return len(positional) > beforeWithGrains || slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "with_") })
	}
	return !slices.Contains([]string{"event.fire", "event.fire_master", "key.finger", "key.finger_master", compat.Function}, command[0])
}

// tellDaemon has a running minion pick up what this call has changed.
func (s *session) tellDaemon(ctx context.Context, change node.Change) {
	fun := "saltutil.refresh_modules"
	if change.Pillar {
		fun = "saltutil.refresh_pillar"
	}
	if _, err := s.caller.Call(ctx, fun, nil, nil); err != nil && !errors.Is(err, minion.ErrNoDaemon) {
		s.Log.Warn("The running minion did not take up the change", "err", err)
	}
}

// report tells the master of a finished call.
func (s *session) report(ctx context.Context, done report) {
	if s.Link == nil {
		return
	}
	load := value.DictOf("cmd", proto.CmdReturn)
	load.Update(bind.Dict(done))
	load.Set("jid", proto.RequestJID)
	if err := s.caller.Post(ctx, load); err != nil {
		s.Log.Warn("The master was not told of this call", "err", err)
	}
}

func (s *session) close() { s.caller.Close() }
