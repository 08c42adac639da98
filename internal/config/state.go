package config

// States holds the options of the state engine and of pillar.
type States struct{}
