// Command salt-api is the HTTP interface to the master.
package main

import (
	"brine/internal/cli"
	"brine/internal/cli/api"
)

func main() {
	cli.Main(cli.Program{Name: "salt-api", New: api.New})
}
