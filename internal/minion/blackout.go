package minion

import (
	"slices"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/value"
)

// checkBlackout refuses a job while the pillar or the grains call a blackout that does not spare its function.
func checkBlackout(call fn.Call, name string) error {
	for _, facts := range []*value.Dict{call.Pillar, call.Grains} {
		if !value.Truth(facts.Get("minion_blackout")) || name == "saltutil.refresh_pillar" {
			continue
		}
		var spared []string
		if bind.Into(facts.Get("minion_blackout_whitelist"), &spared) != nil || !slices.Contains(spared, name) {
			return fn.Invalidf("Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations. " +
				"Only saltutil.refresh_pillar allowed in blackout mode.")
		}
	}
	return nil
}
