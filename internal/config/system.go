package config

// System holds the options of the system modules.
type System struct {
	Providers map[string]string `salt:"providers" doc:"Which tool stands behind a module: service (systemd or sysv) and pkg (aptpkg or yumpkg). By default, the machine's own."`
	HostsFile string            `salt:"hosts.file" default:"/etc/hosts" doc:"The file of the hosts module."`
	CmdAllow  []string          `salt:"cmd_whitelist_glob" doc:"If set, cmd jobs run only the commands that match one of these globs."`
	CmdDeny   []string          `salt:"cmd_blacklist_glob" doc:"Globs of the commands that cmd jobs refuse."`
	CmdSafe   bool              `salt:"cmd_safe" default:"True" doc:"False gives the shell to commands from templates and module.run too."`
}
