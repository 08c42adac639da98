// Salt is the client of a master. It is also salt-run, salt-key and salt-cp, by the name that it is called by.
package main

import (
	"brine/internal/cli"
	"brine/internal/cli/cp"
	"brine/internal/cli/key"
	"brine/internal/cli/run"
	"brine/internal/cli/salt"
)

func main() {
	cli.Main(
		cli.Program{Name: "salt", New: salt.Command},
		cli.Program{Name: "salt-run", New: run.Command},
		cli.Program{Name: "salt-key", New: key.Command},
		cli.Program{Name: "salt-cp", New: cp.Command},
	)
}
