// Command salt-minion is the minion daemon, and salt-call under that name.
package main

import (
	"brine/internal/cli"
	"brine/internal/cli/call"
	"brine/internal/cli/minion"
)

func main() {
	cli.Main(cli.Program{Name: "salt-minion", New: minion.New}, cli.Program{Name: "salt-call", New: call.New})
}
