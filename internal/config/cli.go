package config

// CLI holds the options of the commands and their output.
type CLI struct{}
