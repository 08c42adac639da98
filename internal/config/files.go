package config

import (
	"time"

	"brine/internal/bind"
)

// Files holds the options of the file server and of file states.
type Files struct {
	FileRoots         bind.Map[[]string] `salt:"file_roots" default:"{base: [/srv/salt, /srv/spm/salt]}" doc:"The directories of each environment."`
	FileserverBackend []string           `salt:"fileserver_backend" default:"[roots]" doc:"Only roots is supported."`
	FileIgnoreRegex   []string           `salt:"file_ignore_regex" doc:"Paths that match are not served."`
	FileIgnoreGlob    []string           `salt:"file_ignore_glob" doc:"Paths that match are not served."`
	FollowSymlinks    bool               `salt:"fileserver_followsymlinks" default:"True" doc:"Serve what links lead to outside the roots."`
	IgnoreSymlinks    bool               `salt:"fileserver_ignoresymlinks" doc:"Leave links out of listings."`
	FileBufferSize    int                `salt:"file_buffer_size" default:"1048576" doc:"The bytes of a file sent in one message."`
	FileRecv          bool               `salt:"file_recv" doc:"Let minions upload files with cp.push."`
	FileRecvMaxSize   int64              `salt:"file_recv_max_size" default:"100" doc:"The largest upload, in MiB."`

	BackupMode         string `salt:"backup_mode" doc:"minion keeps each file that file.managed replaces."`
	ObfuscateTemplates bool   `salt:"obfuscate_templates" doc:"Leave the diffs of managed files out of results."`

	HTTPConnectTimeout time.Duration `salt:"http_connect_timeout" default:"20"`
	HTTPRequestTimeout time.Duration `salt:"http_request_timeout" default:"3600"`
	HTTPMaxBody        int64         `salt:"http_max_body" default:"107374182400"`
	CABundle           string        `salt:"ca_bundle" doc:"The certificates to trust instead of the system's."`
	ProxyHost          string        `salt:"proxy_host"`
	ProxyPort          int           `salt:"proxy_port"`
	ProxyUsername      string        `salt:"proxy_username"`
	ProxyPassword      string        `salt:"proxy_password"`
	NoProxy            []string      `salt:"no_proxy"`
}
