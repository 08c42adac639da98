package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// communityStages times the formulas in SALT_FORMULAS, each a checkout named NAME-formula with a pillar.example.
func communityStages() []stage {
	examples, _ := filepath.Glob(filepath.Join(os.Getenv("SALT_FORMULAS"), "*-formula", "pillar.example"))
	if os.Getenv("SALT_FORMULAS") == "" || len(examples) == 0 {
		return nil
	}
	measure := func(s *site) float64 {
		var total float64
		for _, example := range examples {
			checkout := must(filepath.Abs(filepath.Dir(example)))
			s.write("srv/pillar/top.sls", "base:\n  '*': [example]\n", "srv/pillar/example.sls", string(must(os.ReadFile(example))))
			total += s.medianOf(pick(s, 5, 1), func() time.Duration {
				name := strings.TrimSuffix(filepath.Base(checkout), "-formula")
				states, took := s.data("salt-call", "--local", "--file-root", checkout, "state.show_sls", name)
				require(states.Dict("local").Len() > 0, "%s gave %v", name, states)
				return took
			})
		}
		return total / float64(len(examples))
	}
	title := "Masterless `state.show_sls` of a community formula, mean of " + rounded(float64(len(examples)))
	return []stage{{prepare: prepareMasterless, rows: []row{{key: "community", title: title, measure: measure}}}}
}
