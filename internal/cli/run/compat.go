package run

import (
	"fmt"
	"os/exec"

	"brine/internal/cli"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/value"
)

const compatFunction = "compat.check"

// checkCompat has the master's program read the installation. No daemon is
// asked, and the configuration need not be one that a daemon would take.
func (r *command) checkCompat(master string, args []string) error {
	if len(args) > 0 {
		return cli.Usagef("%s takes no arguments", compatFunction)
	}
	cfg, err := config.InspectMaster(r.ConfigDir, r.Options())
	if err != nil {
		return err
	}
	check := exec.CommandContext(r.Context(), master, "-c", cfg.Dir, "--compat-check")
	check.Stderr = r.ErrOrStderr()
	packed, err := check.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", master, err)
	}
	unpacked, err := codec.Unpack(packed)
	if err != nil {
		return fmt.Errorf("%s: %w", master, err)
	}
	result, _ := unpacked.(*value.Dict)
	return r.WithPrinter(&cfg.Common, func(p *cli.Printer) error {
		if !r.quiet {
			p.Print(result.Get("return"), result.Text("out"), 0)
		}
		return cli.ExitWith(int(result.Int("retcode")))
	})
}
