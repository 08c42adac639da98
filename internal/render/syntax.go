package render

import (
	"fmt"
	"strings"

	"brine/internal/codec"
	"brine/internal/jinja"
	"brine/internal/value"
)

// chooseSyntax applies the configured options and those of a "#jinja2:" line, and returns text without that line.
func (j *job) chooseSyntax(text string) (string, error) {
	opts, section := j.call.Opts, "jinja_env"
	if j.req.SLS != "" {
		section = "jinja_sls_env"
	}
	j.syntax = jinja.DefaultSyntax()
	if err := j.applyOptions(opts.Dict(section)); err != nil {
		return "", fmt.Errorf("%s: %w", section, err)
	}
	j.syntax.TrimBlocks = j.syntax.TrimBlocks || value.Truth(opts.Get("jinja_trim_blocks"))
	j.syntax.LstripBlocks = j.syntax.LstripBlocks || value.Truth(opts.Get("jinja_lstrip_blocks"))
	start, number := 0, 1
	if hasShebang(text) {
		start, number = strings.IndexByte(text, '\n')+1, 2
	}
	line, rest, _ := strings.Cut(text[start:], "\n")
	payload, found := strings.CutPrefix(line, "#jinja2:")
	if !found || strings.TrimSpace(payload) == "" {
		return text, nil
	}
	parsed, err := codec.LoadJSON(payload)
	options, ok := parsed.(*value.Dict)
	if err != nil || !ok {
		j.opts.Log.Warn("ignoring a #jinja2: line that is not a JSON object", "file", j.req.name())
		return text, nil
	}
	j.header = number
	return text[:start] + rest, j.applyOptions(options)
}

func (j *job) applyOptions(options *value.Dict) error {
	s := &j.syntax
	for name, v := range options.Named() {
		name = strings.ToLower(name)
		text := map[string]*string{
			"block_start_string": &s.BlockStart, "block_end_string": &s.BlockEnd,
			"variable_start_string": &s.VariableStart, "variable_end_string": &s.VariableEnd,
			"comment_start_string": &s.CommentStart, "comment_end_string": &s.CommentEnd,
			"line_statement_prefix": &s.LineStatement, "line_comment_prefix": &s.LineComment, "newline_sequence": &s.Newline,
		}[name]
		flag := map[string]*bool{"trim_blocks": &s.TrimBlocks, "lstrip_blocks": &s.LstripBlocks, "keep_trailing_newline": &s.KeepTrailingNewline}[name]
		switch given, isText := v.(string); {
		case flag != nil:
			*flag = value.Truth(v)
		case text == nil:
			j.opts.Log.Warn("unknown Jinja option", "option", name)
		case isText:
			*text = given
		case v != nil:
			return fmt.Errorf("the Jinja option %s must be text", name)
		}
	}
	return nil
}
