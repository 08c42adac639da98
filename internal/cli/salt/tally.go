package salt

import (
	"fmt"
	"strings"

	"brine/internal/client"
	"brine/internal/value"
)

// tally counts a job's returns, without keeping them.
type tally struct {
	expected, returned int
	// retcode is the highest, and never zero after a failure or a silence.
	retcode                     int
	silent, failed              []string
	notConnected, notResponding []string
}

func (t *tally) add(ret client.Return) {
	if ret.Retcode != 0 || ret.Silent {
		t.retcode = max(t.retcode, ret.Retcode, 1)
	}
	if !ret.Silent {
		t.returned++
		if ret.Retcode != 0 {
			t.failed = append(t.failed, ret.ID)
		}
		return
	}
	t.silent = append(t.silent, ret.ID)
	if strings.Contains(value.Str(ret.Value), "Not connected") {
		t.notConnected = append(t.notConnected, ret.ID)
	} else {
		t.notResponding = append(t.notResponding, ret.ID)
	}
}

func (t *tally) bar() string {
	const width = 40
	total := max(t.expected, t.returned, 1)
	return fmt.Sprintf("%3d%% |%-*s| Returns: [%d/%d]",
		100*t.returned/total, width, strings.Repeat("#", width*t.returned/total), t.returned, total)
}

func (t *tally) summary(verbose bool) string {
	const rule = "-------------------------------------------"
	var out strings.Builder
	fmt.Fprintf(&out, "\n\n%s\nSummary\n%[1]s\n", rule)
	fmt.Fprintf(&out, "# of minions targeted: %d\n", t.returned+len(t.silent))
	fmt.Fprintf(&out, "# of minions returned: %d\n", t.returned)
	fmt.Fprintf(&out, "# of minions that did not return: %d\n", len(t.silent))
	fmt.Fprintf(&out, "# of minions with errors: %d\n", len(t.failed))
	name := func(label string, ids []string) {
		if verbose && len(ids) > 0 {
			fmt.Fprintf(&out, "Minions %s: %s\n", label, strings.Join(ids, " "))
		}
	}
	name("not connected", t.notConnected)
	name("not responding", t.notResponding)
	name("with failures", t.failed)
	return out.String() + rule
}
