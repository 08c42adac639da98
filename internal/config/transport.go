package config

import "time"

// MasterTransport holds the options of the master's ports and keys.
type MasterTransport struct {
	Interface   string `salt:"interface" default:"0.0.0.0" doc:"The address to listen on."`
	IPv6        any    `salt:"ipv6" doc:"Listen on IPv6 as well when interface is 0.0.0.0."`
	RetPort     int    `salt:"ret_port" default:"4506" doc:"The port for sign-ins, requests and Brine minions."`
	PublishPort int    `salt:"publish_port" default:"4505" doc:"The port on which Python minions hear jobs."`

	KeySize         int           `salt:"keysize" default:"2048" doc:"Bits of a new RSA key."`
	KeyPass         string        `salt:"key_pass" doc:"The passphrase of master.pem."`
	PublishSigning  string        `salt:"publish_signing_algorithm" default:"PKCS1v15-SHA1" doc:"How broadcasts are signed."`
	SignPublishes   bool          `salt:"sign_pub_messages" default:"True" doc:"Sign broadcasts."`
	PublishSession  time.Duration `salt:"publish_session" default:"86400" doc:"How long a symmetric key of Python minions lasts."`
	RotateAESKey    bool          `salt:"rotate_aes_key" default:"True" doc:"Replace the broadcast key when a minion's key is deleted or rejected."`
	RequestTTL      time.Duration `salt:"request_server_ttl" default:"0" doc:"Refuse a Python minion's request that is older than this."`
	AuthEvents      bool          `salt:"auth_events" default:"True" doc:"Fire salt/auth for each sign-in."`
	RequireSigned   bool          `salt:"require_minion_sign_messages" doc:"Expect a signature on each return of a Python minion."`
	DropBadlySigned bool          `salt:"drop_messages_signature_fail" doc:"Drop a return whose signature is wrong or missing."`

	MasterSignPubkey   bool   `salt:"master_sign_pubkey" doc:"Vouch for the master's key with the signing key."`
	MasterSignKeyName  string `salt:"master_sign_key_name" default:"master_sign" doc:"The signing key's file name, less .pem."`
	SigningKeyPass     string `salt:"signing_key_pass" doc:"The passphrase of the signing key."`
	UsePubkeySignature bool   `salt:"master_use_pubkey_signature" doc:"Use a stored signature instead of the signing key."`
	PubkeySignature    string `salt:"master_pubkey_signature" default:"master_pubkey_signature" doc:"That signature's file name."`

	OpenMode            bool   `salt:"open_mode" doc:"Accept every key, even over another of the same id."`
	AutoAccept          bool   `salt:"auto_accept" doc:"Accept every new key."`
	AutosignFile        string `salt:"autosign_file" doc:"Ids, globs or regular expressions whose keys are accepted."`
	AutorejectFile      string `salt:"autoreject_file" doc:"Ids, globs or regular expressions whose keys are rejected."`
	AutosignGrainsDir   string `salt:"autosign_grains_dir" doc:"One file for each grain, with the values that are accepted."`
	AutosignTimeout     int    `salt:"autosign_timeout" default:"120" doc:"Minutes for which a file in minions_autosign counts."`
	PermissivePKIAccess bool   `salt:"permissive_pki_access" doc:"Trust autosign files that their group can write."`
	MaxMinions          int    `salt:"max_minions" doc:"How many minions may be connected; 0 means any number."`
	MaxPendingKeys      int    `salt:"max_pending_keys" default:"20000" doc:"How many keys may wait to be accepted."`
}

// MinionTransport holds the options with which a minion reaches its master.
type MinionTransport struct {
	Masters       []string `salt:"master" default:"salt" doc:"A host or host:port, or a list of them."`
	MasterType    string   `salt:"master_type" default:"str" doc:"str connects to every master; failover to one at a time; disable to none."`
	MasterPort    int      `salt:"master_port" default:"4506" doc:"The master's ret_port."`
	PublishPort   int      `salt:"publish_port" default:"4505" doc:"Overrides the publish port that a Python master names."`
	RandomMaster  bool     `salt:"random_master" doc:"Try the masters in random order."`
	MasterShuffle bool     `salt:"master_shuffle" doc:"An older name of random_master."`
	Failback      bool     `salt:"master_failback" doc:"Return to the first failover master when it is up again."`
	SourceAddress string   `salt:"source_address" doc:"The local address to connect from."`
	IPv6          any      `salt:"ipv6" doc:"False limits the master to its IPv4 addresses."`

	FailbackInterval   time.Duration `salt:"master_failback_interval" default:"0" doc:"How often to try the first failover master; 0 means every minute."`
	AliveInterval      time.Duration `salt:"master_alive_interval" default:"0" doc:"Time between heartbeats, when below the usual 15 s."`
	AcceptanceWait     time.Duration `salt:"acceptance_wait_time" default:"10" doc:"Time between sign-ins while the key is pending."`
	AcceptanceWaitMax  time.Duration `salt:"acceptance_wait_time_max" default:"0" doc:"Let that time grow up to this."`
	RejectedRetry      bool          `salt:"rejected_retry" doc:"Keep trying when the key is rejected, instead of exiting."`
	RandomStartupDelay time.Duration `salt:"random_startup_delay" default:"0" doc:"Wait up to this long before the first sign-in."`
	AuthTimeout        time.Duration `salt:"auth_timeout" default:"30" doc:"How long a sign-in may take."`
	RequestTimeout     time.Duration `salt:"request_channel_timeout" default:"60" doc:"How long one try of a request may take."`
	RequestTries       int           `salt:"request_channel_tries" default:"3" doc:"How often a request is tried."`

	KeySize           int      `salt:"keysize" default:"2048" doc:"Bits of a new RSA key."`
	Encryption        string   `salt:"encryption_algorithm" default:"OAEP-SHA1" doc:"OAEP-SHA1 or OAEP-SHA224."`
	Signing           string   `salt:"signing_algorithm" default:"PKCS1v15-SHA1" doc:"PKCS1v15-SHA1 or PKCS1v15-SHA224."`
	MasterFinger      string   `salt:"master_finger" doc:"The fingerprint that the master's key must have."`
	VerifyMasterSign  bool     `salt:"verify_master_pubkey_sign" doc:"Trust any master's key that the signing key vouches for, and no other."`
	AlwaysVerify      bool     `salt:"always_verify_signature" doc:"Has no effect: the signature is checked at every sign-in."`
	MasterSignKeyName string   `salt:"master_sign_key_name" default:"master_sign" doc:"The signing key's file name, less .pub."`
	VerifyPublishes   bool     `salt:"sign_pub_messages" default:"True" doc:"Run only those jobs of a Python master that it has signed."`
	SignMessages      bool     `salt:"minion_sign_messages" doc:"Sign each request to a Python master."`
	OpenMode          bool     `salt:"open_mode" doc:"Trust any master's key."`
	AutosignGrains    []string `salt:"autosign_grains" doc:"Grains to send with a sign-in."`

	SpoolSize         int64         `salt:"spool_size" default:"67108864" doc:"Bytes of events and returns kept while the master is away."`
	ProcessCountMax   int           `salt:"process_count_max" default:"-1" doc:"How many jobs may run at once; -1 means any number."`
	MultifuncOrdered  bool          `salt:"multifunc_ordered" doc:"Return a job of several functions as a list."`
	LegacyStartEvents bool          `salt:"enable_legacy_startup_events" default:"True" doc:"Fire minion_start too."`
	StartEventGrains  []string      `salt:"start_event_grains" doc:"Grains to put in the start event."`
	StartupStates     string        `salt:"startup_states" doc:"What to apply at start: highstate, sls or top."`
	StartupSLS        []string      `salt:"sls_list" doc:"The SLS files of startup_states: sls."`
	StartupTop        string        `salt:"top_file" doc:"The top file of startup_states: top."`
	PingInterval      float64       `salt:"ping_interval" default:"0" doc:"Minutes between minion_ping events."`
	MineEnabled       bool          `salt:"mine_enabled" default:"True" doc:"Send mine_functions to the master."`
	MineInterval      float64       `salt:"mine_interval" default:"60" doc:"Minutes between mine updates."`
	MineFunctions     any           `salt:"mine_functions" doc:"The functions whose results other minions may read."`
	StopTimeout       time.Duration `salt:"stop_timeout" default:"5" doc:"How long running jobs may take to finish when the minion stops."`
}
