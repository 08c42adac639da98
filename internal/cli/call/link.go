package call

import (
	"context"
	"errors"
	"log/slog"

	"brine/internal/config"
	"brine/internal/node"
)

// session is this machine for the length of one command.
type session struct {
	*node.Node
}

// open returns a session whose facts are loaded, ready to run the named function.
func open(ctx context.Context, cfg *config.Minion, log *slog.Logger, _ string) (*session, error) {
	if cfg.FileClient != "local" {
		return nil, errors.New("salt-call needs --local")
	}
	s := &session{node.New(node.Options{Config: cfg, Log: log})}
	return s, s.Load(ctx)
}

// report tells the master of a finished call.
func (s *session) report(context.Context, report) {}

func (s *session) close() {}
