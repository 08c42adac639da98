package config

import (
	"brine/internal/bind"
	"brine/internal/value"
)

// States holds the options of the state engine and of pillar.
type States struct {
	Saltenv *string `salt:"saltenv,alias=environment" doc:"The only environment that a highstate uses."`

	StateRuns
	Pillars
}

// StateRuns holds the options of a state run. A master's own replace some of its minions'.
type StateRuns struct {
	LockSaltenv        bool        `salt:"lock_saltenv" doc:"Refuse any other environment than saltenv."`
	Test               bool        `salt:"test" doc:"Make every run a test unless it says test=False."`
	Failhard           bool        `salt:"failhard" doc:"End a run at its first failure."`
	StateTop           string      `salt:"state_top" default:"top.sls" doc:"The name of the top files."`
	StateTopSaltenv    *string     `salt:"state_top_saltenv" doc:"The only environment whose top file is read."`
	TopMergingStrategy string      `salt:"top_file_merging_strategy" default:"merge" doc:"merge, same or merge_all."`
	DefaultTop         string      `salt:"default_top" default:"base" doc:"The top file of an environment without one, under the strategy same."`
	EnvOrder           []string    `salt:"env_order" doc:"The order in which environments merge."`
	MasterTopsFirst    bool        `salt:"master_tops_first" doc:"Run what a Python master's master_tops assign before the top file's."`
	StateAutoOrder     bool        `salt:"state_auto_order" default:"True" doc:"Run states in the order written."`
	StateEvents        bool        `salt:"state_events" doc:"Fire an event after each state."`
	StateQueue         any         `salt:"state_queue" default:"False" doc:"Have a run wait for another instead of failing."`
	StateMaxParallel   int         `salt:"state_max_parallel" doc:"The most parallel states at once; 0 means no bound."`
	StateData          string      `salt:"state_data" doc:"terse returns only the states that changed or failed."`
	DisabledRequisites []string    `salt:"disabled_requisites" doc:"Requisites to ignore."`
	GlobalConditions   *value.Dict `salt:"global_state_conditions" doc:"Compound targets that a minion must match for a state module or function to run."`
}

// Pillars holds the options of pillar compilation.
type Pillars struct {
	PillarRoots            bind.Map[[]string] `salt:"pillar_roots" default:"{base: [/srv/pillar, /srv/spm/pillar]}" doc:"The directories of each pillar environment."`
	Pillarenv              *string            `salt:"pillarenv" doc:"The only pillar environment used."`
	PillarenvFromSaltenv   bool               `salt:"pillarenv_from_saltenv" doc:"Take a missing pillarenv from saltenv."`
	PillarMergingStrategy  string             `salt:"pillar_source_merging_strategy" default:"smart" doc:"smart, recurse, overwrite or none."`
	PillarMergeLists       bool               `salt:"pillar_merge_lists" doc:"Join lists instead of replacing them."`
	PillarIncludesOverride bool               `salt:"pillar_includes_override_sls" doc:"Let an included file win over the one that includes it."`
	PillarSafeRenderError  bool               `salt:"pillar_safe_render_error" default:"True" doc:"Keep the text of render errors on the master."`
	ExtPillar              []*value.Dict      `salt:"ext_pillar" doc:"External pillars: cmd_json and cmd_yaml."`
	ExtPillarFirst         bool               `salt:"ext_pillar_first" doc:"Run external pillars before the pillar tree."`
	ExcludeExtPillar       []string           `salt:"exclude_ext_pillar" doc:"Kinds of external pillar to skip."`
	DecryptPillar          any                `salt:"decrypt_pillar" doc:"Pillar keys whose GPG messages are decrypted."`
	DecryptPillarDelimiter string             `salt:"decrypt_pillar_delimiter" default:":"`
}
