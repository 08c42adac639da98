package config

// Files holds the options of the file server and of file states.
type Files struct{}
