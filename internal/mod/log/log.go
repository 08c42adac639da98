// Package log is the log.* functions, with which templates write to the log.
package log

import (
	"context"
	"log/slog"

	"brine/internal/fn"
	"brine/internal/logging"
	"brine/internal/value"
)

// Module writes to one logger.
type Module struct {
	Log *slog.Logger
}

type args struct {
	Message any `salt:"message,required"`
}

// Funcs declares the functions.
func (m Module) Funcs() []fn.Func {
	at := func(name string, level slog.Level) fn.Func {
		return fn.Def("log."+name, "Log a message as "+name+".", func(ctx context.Context, _ fn.Call, a args) (bool, error) {
			if m.Log.Enabled(ctx, level) {
				m.Log.Log(ctx, level, value.Str(a.Message))
			}
			return true, nil
		})
	}
	return []fn.Func{
		at("debug", slog.LevelDebug), at("info", slog.LevelInfo), at("warning", slog.LevelWarn),
		at("error", slog.LevelError), at("exception", slog.LevelError), at("critical", logging.LevelCritical),
	}
}
