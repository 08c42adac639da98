package config

// CLI holds the options of the commands and their output.
type CLI struct {
	Output string `salt:"output"`
	// OutputIndent is a number, or "pretty" for sorted JSON.
	OutputIndent     any    `salt:"output_indent"`
	OutputFile       string `salt:"output_file"`
	OutputFileAppend bool   `salt:"output_file_append"`

	// Color is False, True, or the name of the one colour to use. True and a
	// name hold even when the output is not a terminal.
	Color       any    `salt:"color"`
	ColorTheme  string `salt:"color_theme"`
	NoColor     bool   `salt:"no_color"`
	ForceColor  bool   `salt:"force_color"`
	StripColors bool   `salt:"strip_colors" default:"True"`

	StateOutput        string `salt:"state_output" default:"full"`
	StateVerbose       bool   `salt:"state_verbose" default:"True"`
	StateOutputDiff    bool   `salt:"state_output_diff"`
	StateOutputProfile bool   `salt:"state_output_profile" default:"True"`
	StateOutputPct     bool   `salt:"state_output_pct"`
	StateCompressIDs   bool   `salt:"state_compress_ids"`
	// StateTabular is a boolean, or the format of a terse line.
	StateTabular any `salt:"state_tabular" default:"False"`
	// StateOutputExclude and StateOutputTerse name results for state_output: filter.
	StateOutputExclude any `salt:"state_output_exclude"`
	StateOutputTerse   any `salt:"state_output_terse"`

	CLISummary      bool `salt:"cli_summary"`
	ShowJID         bool `salt:"show_jid"`
	ShowTimeout     bool `salt:"show_timeout" default:"True"`
	SaltCPChunkSize int  `salt:"salt_cp_chunk_size" default:"524288"`
}
