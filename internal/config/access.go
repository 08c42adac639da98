package config

import (
	"time"

	"brine/internal/value"
)

// Access holds the options that say who, other than root, may command the master.
type Access struct {
	ExternalAuth        *value.Dict   `salt:"external_auth" doc:"For each way to log in, its ^settings and what its users and groups may do."`
	PermissiveACL       bool          `salt:"permissive_acl" doc:"Give the permissions of * also to users who have their own."`
	ExpandedMatching    bool          `salt:"auth.enable_expanded_auth_matching" doc:"Let several permissions together cover one target."`
	TokenExpire         time.Duration `salt:"token_expire" default:"43200" doc:"How long a token lasts."`
	TokenExpireOverride any           `salt:"token_expire_user_override" default:"False" doc:"Who may choose that: True, or lists of users by way to log in."`
	KeepACLInToken      bool          `salt:"keep_acl_in_token" doc:"A token keeps the permissions that it was made with."`
	TokenFile           string        `salt:"token_file" default:"~/.salt_token" doc:"Where salt -T keeps its token."`

	PublisherACL       *value.Dict `salt:"publisher_acl" doc:"What local users may do."`
	PublisherBlacklist struct {
		Users   []string `salt:"users"`
		Modules []string `salt:"modules"`
	} `salt:"publisher_acl_blacklist" doc:"The users who may publish nothing, and the functions that nobody may."`
	SudoACL bool `salt:"sudo_acl" doc:"Hold users of sudo to publisher_acl."`

	SharedSecret string `salt:"sharedsecret" doc:"The password of every sharedsecret user."`
	PAMService   string `salt:"auth.pam.service" default:"login" doc:"The file in /etc/pam.d that checks pam users."`
	LDAP

	NetAPIClients []string      `salt:"netapi_enable_clients" doc:"The clients that salt-api offers."`
	REST          *REST         `salt:"rest_cherrypy" doc:"How salt-api listens and what it serves."`
	RESTTimeout   time.Duration `salt:"rest_timeout" default:"300" doc:"How long salt-api waits for a runner."`
	APIPidFile    string        `salt:"api_pidfile" default:"/var/run/salt-api.pid" doc:"The pid file of salt-api."`
	APILogFile    string        `salt:"api_logfile" default:"/var/log/salt/api" doc:"The log of salt-api."`
}

// LDAP holds the options of external authentication by ldap.
type LDAP struct {
	URI       string `salt:"auth.ldap.uri" doc:"Replaces server, port and tls."`
	Server    string `salt:"auth.ldap.server" default:"localhost"`
	Port      string `salt:"auth.ldap.port" default:"389"`
	TLS       bool   `salt:"auth.ldap.tls"`
	StartTLS  bool   `salt:"auth.ldap.starttls"`
	NoVerify  bool   `salt:"auth.ldap.no_verify"`
	Anonymous bool   `salt:"auth.ldap.anonymous" doc:"Search for the user without binding. The password is still checked."`

	BaseDN string `salt:"auth.ldap.basedn"`
	Scope  int    `salt:"auth.ldap.scope" default:"2"`
	BindDN string `salt:"auth.ldap.binddn" doc:"The account that searches; without bindpw, a template of the user's name."`
	BindPW string `salt:"auth.ldap.bindpw"`
	Filter string `salt:"auth.ldap.filter" doc:"A template of the search for the user."`

	GroupOU          string   `salt:"auth.ldap.groupou" default:"Groups"`
	GroupClass       string   `salt:"auth.ldap.groupclass" default:"posixGroup"`
	GroupAttribute   string   `salt:"auth.ldap.groupattribute" default:"memberOf"`
	AccountAttribute string   `salt:"auth.ldap.accountattributename" default:"memberUid"`
	PersonType       string   `salt:"auth.ldap.persontype" default:"person"`
	ActiveDirectory  bool     `salt:"auth.ldap.activedirectory"`
	FreeIPA          bool     `salt:"auth.ldap.freeipa"`
	GroupBaseDN      string   `salt:"auth.ldap.group_basedn"`
	GroupFilter      string   `salt:"auth.ldap.group_filter"`
	StripDomains     []string `salt:"auth.ldap.minion_stripdomains"`
}

// REST is rest_cherrypy.
type REST struct {
	Host       string `salt:"host" default:"0.0.0.0"`
	Port       int    `salt:"port"`
	DisableSSL bool   `salt:"disable_ssl"`
	Cert       string `salt:"ssl_crt"`
	Key        string `salt:"ssl_key"`
	Chain      string `salt:"ssl_chain"`

	MaxBody        int64  `salt:"max_request_body_size" default:"33554432"`
	MaxConnections int64  `salt:"max_connections" default:"2048"`
	AccessLog      string `salt:"log_access_file"`

	RootPrefix string `salt:"root_prefix" default:"/"`
	App        string `salt:"app"`
	AppPath    string `salt:"app_path" default:"/app"`
	Static     string `salt:"static"`
	StaticPath string `salt:"static_path" default:"/static"`
	Favicon    string `salt:"favicon"`

	Sessions      bool     `salt:"enable_sessions" default:"True"`
	CORSOrigins   []string `salt:"cors_origin"`
	AuthorizedIPs []string `salt:"authorized_ips"`
	ACL           struct {
		Users *value.Dict `salt:"users"`
		Other *value.Dict `salt:",kwargs"`
	} `salt:"api_acl"`
	OpenStats bool `salt:"stats_disable_auth"`

	HookPath         string `salt:"webhook_url" default:"/hook"`
	OpenHook         bool   `salt:"webhook_disable_auth"`
	HookSecret       string `salt:"webhook_secret"`
	HookSecretHeader string `salt:"webhook_secret_header" default:"X-Webhook-Secret"`

	// Other holds the keys that have no effect.
	Other *value.Dict `salt:",kwargs"`
}
