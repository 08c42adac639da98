package pkgmgr

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"brine/internal/host/run"
)

// dpkgStatus is what dpkg's database says.
type dpkgStatus struct {
	arch                             string
	installed, unfinished, leftovers Versions
	held                             []string
}

// status reads dpkg's own file, unless a journal of changes has yet to be folded into it.
func (a *Apt) status(ctx context.Context) (dpkgStatus, error) {
	if journal, _ := os.ReadDir(filepath.Join(a.Database, "updates")); len(journal) > 0 {
		text, err := run.Output(ctx, "dpkg-query", "--admindir="+a.Database, "--status")
		return parseDpkgStatus(text), err
	}
	file := filepath.Join(a.Database, "status")
	return a.cache.get([]string{file}, func() (dpkgStatus, error) {
		text, err := os.ReadFile(file)
		return parseDpkgStatus(string(text)), err
	})
}

func parseDpkgStatus(text string) dpkgStatus {
	type record struct{ name, status, version, arch string }
	status := dpkgStatus{installed: Versions{}, unfinished: Versions{}, leftovers: Versions{}}
	var records []record
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		var r record
		for line := range strings.Lines(paragraph) {
			if line[0] == ' ' {
				continue
			}
			// Clones, so that the cache does not keep the whole file alive.
			switch name, content, _ := strings.Cut(strings.TrimSpace(line), ": "); name {
			case "Package":
				r.name = strings.Clone(content)
			case "Status":
				r.status = content
			case "Version":
				r.version = strings.Clone(content)
			case "Architecture":
				r.arch = content
			}
		}
		if records = append(records, r); r.name == "dpkg" {
			status.arch = strings.Clone(r.arch)
		}
	}
	for _, r := range records {
		if r.arch != "" && r.arch != "all" && r.arch != status.arch {
			r.name += ":" + r.arch
		}
		if strings.HasPrefix(r.status, "hold ") {
			status.held = append(status.held, r.name)
		}
		switch r.status[strings.LastIndexByte(r.status, ' ')+1:] {
		case "installed", "triggers-awaited", "triggers-pending":
			status.installed[r.name] = []string{r.version}
		case "half-installed", "unpacked", "half-configured":
			status.unfinished[r.name] = []string{r.version}
		case "config-files":
			status.leftovers[r.name] = []string{r.version}
		}
	}
	slices.Sort(status.held)
	return status
}
