package job

import (
	"fmt"
	"strings"

	"brine/internal/journal"
	"brine/internal/value"
)

// Return is one minion's answer, or its silence.
type Return struct {
	ID, JID string
	Value   any
	// Retcode is the highest one, for a job of several functions.
	Retcode int
	Success bool
	Out     string
	// Load is the whole return, frozen. It is nil for a silent minion.
	Load *value.Dict
	// Silent marks a minion that did not return. Value is then Salt's text for that, and Retcode 1.
	Silent bool
	// Absent marks a silent minion that was never given the job, as it did not answer the ping before a batch.
	Absent bool
}

// Failed reports whether the minion was silent or its function failed.
func (r Return) Failed() bool { return r.Retcode != 0 || !r.Success }

// isReturn reports whether an event is a minion's return for the job that is its cause.
func isReturn(event *journal.Event) bool {
	rest, ok := strings.CutPrefix(event.Tag, "salt/job/")
	if !ok || event.Sender == "" || event.Cause.JID == "" {
		return false
	}
	rest, ok = strings.CutPrefix(rest, event.Cause.JID)
	return ok && strings.HasPrefix(rest, "/ret/")
}

func returnOf(event *journal.Event) Return {
	load := event.Data()
	ret := Return{ID: event.Sender, JID: event.Cause.JID, Value: load.Get("return"), Out: load.Text("out"), Load: load, Success: true}
	for _, code := range each(load.Get("retcode")) {
		n, isNumber := code.(int64)
		if !isNumber && value.Truth(code) {
			n = 1
		}
		if n != 0 && (ret.Retcode == 0 || int(n) > ret.Retcode) {
			ret.Retcode = int(n)
		}
	}
	for _, verdict := range each(load.Get("success")) {
		ret.Success = ret.Success && (verdict == nil || value.Truth(verdict))
	}
	return ret
}

// each lists a field of a return, which holds a mapping or list for a job of several functions.
func each(field any) (items []any) {
	switch field := field.(type) {
	case *value.List:
		return field.Items()
	case *value.Dict:
		for _, item := range field.All() {
			items = append(items, item)
		}
		return items
	}
	return []any{field}
}

func silence(jid, id string, away bool) Return {
	text := "Minion did not return. [Not connected]"
	if !away {
		text = fmt.Sprintf("Minion did not return. [No response]\nThe minions may not have all finished running and any remaining minions "+
			"will return upon completion. To look up the return data for this job later, run the following command:\n\nsalt-run jobs.lookup_jid %s", jid)
	}
	return Return{ID: id, JID: jid, Value: text, Retcode: 1, Out: "no_return", Silent: true}
}

// Returns reads a job's stored returns, in order of arrival.
func (m *Manager) Returns(jid string) (returns []Return, err error) {
	for event, err := range m.opts.Store.EventsCausedBy(journal.Cause{JID: jid}) {
		if err != nil {
			return nil, err
		}
		if isReturn(event) {
			returns = append(returns, returnOf(event))
		}
	}
	return returns, nil
}
