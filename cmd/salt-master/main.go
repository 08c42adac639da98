// Command salt-master is the master daemon.
package main

import (
	"brine/internal/cli"
	"brine/internal/cli/master"
)

func main() {
	cli.Main(cli.Program{Name: "salt-master", New: master.New})
}
