package config

// Render holds the options of renderers and templates.
type Render struct{}
