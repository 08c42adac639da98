package config

// MasterTransport holds the options of the master's ports and keys.
type MasterTransport struct{}

// MinionTransport holds the options with which a minion reaches its master.
type MinionTransport struct{}
