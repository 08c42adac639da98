package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/logging"
	"brine/internal/value"
)

// Command is a cobra command with the flags that every Salt command has.
type Command struct {
	*cobra.Command
	ConfigDir string

	// options maps a flag to the option of the configuration that it overrides.
	options           map[string]string
	saltfile, noParse string
	argsFromStdin     bool
}

// New returns a command that calls run with its positional arguments. Use is
// its usage line, which starts with its name.
func New(use, about string, run func(c *Command, args []string) error) *Command {
	c := &Command{options: map[string]string{}}
	var version, report bool
	c.Command = &cobra.Command{
		Use: use, Long: about, Args: cobra.ArbitraryArgs, DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			if version || report {
				return c.printVersion(report)
			}
			args, err := c.prepare(args)
			if err != nil {
				return err
			}
			return run(c, args)
		},
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.BoolVar(&version, "version", false, "Show the version and exit")
	flags.BoolVarP(&report, "versions-report", "V", false, "Show the versions of the program and its libraries, and exit")
	flags.StringVarP(&c.ConfigDir, "config-dir", "c", config.DefaultDir(), "Configuration `directory`")
	flags.StringVar(&c.saltfile, "saltfile", "", "Read default flags from this `file` (default ./Saltfile, then ~/.salt/Saltfile)")
	levelLetter := "l"
	if c.Name() == "salt-key" {
		levelLetter = "" // there it means --list
	}
	flags.StringP("log-level", levelLetter, "", "Console log `level`: quiet, critical, error, warning, info, debug, trace or all")
	flags.String("log-file", "", "Log to this `path`")
	flags.String("log-file-level", "", "Log file's `level`")
	c.Overrides("log-level", "log_level", "log-file", "log_file", "log-file-level", "log_level_logfile")
	c.Accept("hard-crash")
	c.Completes("log-level", "quiet", "critical", "error", "warning", "info", "debug", "trace", "all")
	return c
}

// Overrides takes pairs of a flag and the option that it sets when it is given.
func (c *Command) Overrides(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		c.options[pairs[i]] = pairs[i+1]
	}
}

// Accept adds hidden switches that only steer Python, so that scripts which pass them keep working.
func (c *Command) Accept(names ...string) {
	for _, name := range names {
		c.Flags().Bool(name, false, "")
		c.Flags().Lookup(name).Hidden = true
	}
}

// Refuse adds a hidden flag of Salt's, with a value, that fails by name.
func (c *Command) Refuse(name, short, feature string) {
	c.Flags().FuncP(name, short, "", func(string) error { return fmt.Errorf("%s is not supported", feature) })
	c.Flags().Lookup(name).Hidden = true
}

// Switch adds a boolean flag that needs its value, as in "--state-verbose False".
func (c *Command) Switch(target *bool, name, usage string) {
	c.Flags().Var((*truth)(target), name, usage)
}

// Completes gives the shell a flag's values.
func (c *Command) Completes(flag string, values ...string) {
	// It fails only for a flag that does not exist, and then nothing is offered.
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// AddArgumentFlags adds the flags of commands that pass arguments to a function.
func (c *Command) AddArgumentFlags() {
	c.Flags().BoolVar(&c.argsFromStdin, "args-stdin", false, "Read more flags and arguments from standard input, one a line")
	c.Flags().StringVar(&c.noParse, "no-parse", os.Getenv("SALT_NO_PARSE"), "Keyword `names`, with commas between, whose values stay text")
}

// ParseArgs types a function's arguments, minding --no-parse.
func (c *Command) ParseArgs(words []string) (args []any, kwargs *value.Dict) {
	return codec.ParseArgs(words, strings.Fields(strings.ReplaceAll(c.noParse, ",", " "))...)
}

// Options returns the options that the command line sets, for config.LoadMaster and LoadMinion.
func (c *Command) Options() *value.Dict {
	options := value.NewDict(0)
	c.Flags().Visit(func(flag *pflag.Flag) {
		option, ok := c.options[flag.Name]
		switch {
		case !ok:
		case flag.Value.Type() == "string":
			options.Set(option, flag.Value.String())
		default:
			options.Set(option, codec.ParseArg(flag.Value.String()))
		}
	})
	return options
}

// Master reads the master's configuration under the command line.
func (c *Command) Master() (*config.Master, error) {
	return config.LoadMaster(c.ConfigDir, c.Options())
}

// Minion reads the minion's configuration under the command line.
func (c *Command) Minion() (*config.Minion, error) {
	return config.LoadMinion(c.ConfigDir, c.Options())
}

// prepare completes and checks the command line.
func (c *Command) prepare(args []string) ([]string, error) {
	if c.argsFromStdin {
		more, err := c.readArguments()
		if err != nil {
			return nil, err
		}
		args = append(args, more...)
	}
	if err := c.readSaltfile(); err != nil {
		return nil, err
	}
	for _, name := range []string{"log-level", "log-file-level"} {
		if _, err := logging.ParseLevel(cmp.Or(c.Flags().Lookup(name).Value.String(), "info")); err != nil {
			return nil, Usagef("--%s: %w", name, err)
		}
	}
	if rest, ok := strings.CutPrefix(c.ConfigDir, "~/"); ok {
		c.ConfigDir = os.Getenv("HOME") + "/" + rest
	}
	if _, err := os.Stat(c.ConfigDir); os.IsNotExist(err) && c.Flags().Changed("config-dir") {
		c.PrintErrf("WARNING: CONFIG '%s' directory does not exist.\n", c.ConfigDir)
	}
	return args, nil
}
