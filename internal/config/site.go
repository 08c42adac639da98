package config

import (
	"time"

	"brine/internal/bind"
)

// Site holds the options of a site's own programs.
type Site struct {
	AutoloadModules bool               `salt:"autoload_dynamic_modules" default:"True" doc:"Sync site programs before a highstate."`
	CleanModules    bool               `salt:"clean_dynamic_modules" default:"True" doc:"Remove the site programs that the file server no longer has."`
	ExtmodWhitelist bind.Map[[]string] `salt:"extmod_whitelist" doc:"For each kind, the only site programs to sync."`
	ExtmodBlacklist bind.Map[[]string] `salt:"extmod_blacklist" doc:"For each kind, the site programs never to sync."`
	ModuleTimeout   time.Duration      `salt:"module_timeout" default:"600" doc:"How long a function of a site program may take; 0 means no bound."`
}
