// Package file is Salt's file module: the states that manage files and the functions behind them.
package file

import (
	"log/slog"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/state"
)

// Options are the settings of file states.
type Options struct {
	// BackupMode is the default of the backup argument.
	BackupMode string
	// ObfuscateTemplates hides the diffs of managed files.
	ObfuscateTemplates bool
}

// Module holds the file functions and states.
type Module struct {
	files    *fileserver.Client
	renderer *render.Renderer
	log      *slog.Logger
	opts     Options
}

// New returns the module.
func New(files *fileserver.Client, renderer *render.Renderer, log *slog.Logger, opts Options) *Module {
	return &Module{files: files, renderer: renderer, log: log, opts: opts}
}

// States declares the file states.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("file.managed", "Keep a file's content, owner and mode.", m.managed),
		state.Def("file.accumulated", "Gather text for a later file.managed or file.blockreplace.", accumulated),
	}
}

// Funcs declares the file functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("file.list_backups", "List a file's backups, newest first.", m.listBackups),
		fn.Def("file.restore_backup", "Put a backup in place of a file.", m.restoreBackup),
		fn.Def("file.delete_backup", "Delete one of a file's backups.", m.deleteBackup),
	}
}
