package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/term"

	"brine/internal/config"
	"brine/internal/output"
)

// AddOutputFlags adds --out and its relatives.
func (c *Command) AddOutputFlags() {
	flags := c.Flags()
	flags.String("out", "", "The `outputter`: nested, highstate, json, yaml, txt, raw, pprint, table, key or quiet")
	flags.Int("out-indent", 0, "Indent json, yaml and pprint by this many `spaces`; negative means one line")
	flags.String("out-file", "", "Write the output to this `file`")
	flags.Bool("out-file-append", false, "Add to the output file instead of replacing it")
	flags.Bool("no-color", false, "Never use colours")
	flags.Bool("force-color", false, "Use colours even when the output is not a terminal")
	flags.String("state-output", "", "The `mode` of state output: full, terse, mixed, changes or filter, each also with _id")
	c.Switch(new(true), "state-verbose", "Whether to show states that succeeded without changes")
	flags.Bool("output-diff", false, "Show only states that changed or failed")
	c.Overrides(
		"out", "output", "out-indent", "output_indent", "out-file", "output_file", "out-file-append", "output_file_append",
		"no-color", "no_color", "force-color", "force_color", "state-output", "state_output",
		"state-verbose", "state_verbose", "output-diff", "state_output_diff",
	)
	c.Completes("out", output.Names()...)
	c.Completes("state-output", "full", "terse", "mixed", "changes", "filter")
}

// truth is a boolean flag that needs its value, so that "--state-verbose False" works.
type truth bool

func (t *truth) Type() string   { return "True|False" }
func (t *truth) String() string { return strconv.FormatBool(bool(*t)) }

func (t *truth) Set(text string) error {
	parsed, err := strconv.ParseBool(text)
	*t = truth(parsed)
	return err
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Printer shows a command's results. It buffers them, and keeps the first
// error in writing for Flush and Close.
type Printer struct {
	output.Options
	stdout, results *bufio.Writer
	file            *os.File
}

// NewPrinter returns the printer that the configuration and the output flags describe.
func (c *Command) NewPrinter(cfg *config.Common) (*Printer, error) {
	options, err := output.OptionsOf(cfg, IsTerminal(c.OutOrStdout()) && cfg.OutputFile == "")
	if err := errors.Join(err, output.Check(cfg.Output)); err != nil {
		c.PrintErrln("[ERROR   ]", err)
	}
	p := &Printer{Options: options, stdout: bufio.NewWriterSize(c.OutOrStdout(), 64<<10)}
	p.results = p.stdout
	if cfg.OutputFile != "" {
		mode := os.O_TRUNC
		if cfg.OutputFileAppend {
			mode = os.O_APPEND
		}
		if p.file, err = os.OpenFile(cfg.OutputFile, os.O_WRONLY|os.O_CREATE|mode, 0o666); err != nil {
			return nil, fmt.Errorf("output file: %w", err)
		}
		p.results = bufio.NewWriter(p.file)
	}
	return p, nil
}

// Print shows data with the function's own outputter, which may be empty,
// unless the user chose one. A retcode other than zero draws it as a failure.
func (p *Printer) Print(data any, outputter string, retcode int) {
	// In Salt, --out=highstate leaves alone what does not ask for it.
	if p.Output != "" && p.Output != "highstate" {
		outputter = p.Output
	}
	p.Failed = retcode != 0
	_, _ = p.results.Write(output.Append(p.results.AvailableBuffer(), outputter, data, &p.Options))
}

// Linef writes a line to standard output, even when results go to a file.
func (p *Printer) Linef(format string, args ...any) {
	_, _ = fmt.Fprintf(p.stdout, format+"\n", args...)
}

// Flush writes what is buffered.
func (p *Printer) Flush() error { return errors.Join(p.stdout.Flush(), p.results.Flush()) }

// Close flushes, and closes the output file.
func (p *Printer) Close() error {
	if p.file == nil {
		return p.stdout.Flush()
	}
	return errors.Join(p.Flush(), p.file.Close())
}

// WithPrinter runs show with a new printer and closes it. Lost output outranks show's exit code.
func (c *Command) WithPrinter(cfg *config.Common, show func(*Printer) error) error {
	p, err := c.NewPrinter(cfg)
	if err != nil {
		return err
	}
	err = show(p)
	if failure := p.Close(); failure != nil {
		return failure
	}
	return err
}
