package beacon

import (
	"context"

	"brine/internal/host/initsys"
	"brine/internal/value"
)

// Functions is the minion's execution functions.
type Functions interface {
	Has(name string) bool
	// Call runs a function as a job of its own would, but reports to nobody.
	Call(ctx context.Context, name string, args []any, kwargs *value.Dict) (any, error)
}

// Builtin returns the kinds that every minion has.
func Builtin(services initsys.Manager, funcs Functions) []Kind {
	return []Kind{
		Service(services), DiskUsage(), MemUsage(), SwapUsage(), Load(), Processes(),
		Inotify(), Watchdog(), Log(), Journald(), Wtmp("/var/log/wtmp"), Btmp("/var/log/btmp"),
		NetworkInfo(), NetworkSettings(), CertInfo(),
		SystemStatus(funcs), Packages(funcs), SaltMonitor(funcs),
	}
}
