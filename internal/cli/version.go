package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// saltVersion is the release of Salt whose behaviour the commands have.
const saltVersion = "3008.2"

func (c *Command) printVersion(report bool) error {
	text := fmt.Sprintf("%s %s (Brine)\n", c.Name(), saltVersion)
	if report {
		text = versionsReport()
	}
	_, err := fmt.Fprint(c.OutOrStdout(), text)
	return err
}

func versionsReport() string {
	var out strings.Builder
	row := func(name, version string) { fmt.Fprintf(&out, "%40s: %s\n", name, version) }
	out.WriteString("Salt Version:\n")
	row("Salt", saltVersion)
	if build, ok := debug.ReadBuildInfo(); ok {
		row("Brine", build.Main.Version)
		out.WriteString("\nDependency Versions:\n")
		for _, module := range build.Deps {
			row(module.Path, module.Version)
		}
	}
	out.WriteString("\nSystem Versions:\n")
	row("Go", runtime.Version())
	row("machine", runtime.GOARCH)
	row("system", runtime.GOOS)
	return out.String()
}
