package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"brine/internal/config"
	"brine/internal/value"
)

// allowOtherSpellings accepts Salt's aliases and, as Python's parser does, any unambiguous abbreviation.
func allowOtherSpellings(flags *pflag.FlagSet) {
	known := map[string]bool{"help": true}
	flags.VisitAll(func(flag *pflag.Flag) { known[flag.Name] = true })
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if known[name] {
			return pflag.NormalizedName(name)
		}
		if standard := standardSpelling(name); known[standard] {
			return pflag.NormalizedName(standard)
		}
		var longer []string
		for candidate := range known {
			if strings.HasPrefix(candidate, name) {
				longer = append(longer, candidate)
			}
		}
		if len(longer) == 1 {
			name = longer[0]
		}
		return pflag.NormalizedName(name)
	})
}

func standardSpelling(name string) string {
	switch name = strings.ReplaceAll(name, "_", "-"); name {
	case "output", "output-indent", "output-file", "output-file-append":
		return "out" + strings.TrimPrefix(name, "output")
	case "no-colour", "force-colour":
		return strings.Replace(name, "colour", "color", 1)
	case "documentation":
		return "doc"
	case "batch-size":
		return "batch"
	case "eauth", "external-auth":
		return "auth"
	}
	return name
}

// readArguments parses the lines of standard input as more of the command line.
func (c *Command) readArguments() ([]string, error) {
	text, err := io.ReadAll(c.InOrStdin())
	if err != nil {
		return nil, fmt.Errorf("reading arguments: %w", err)
	}
	var words []string
	for line := range strings.Lines(string(text)) {
		words = append(words, strings.TrimRight(line, "\r\n"))
	}
	if len(words) == 0 {
		return nil, nil
	}
	if err := c.Flags().Parse(words); err != nil {
		return nil, usageError{err}
	}
	return c.Flags().Args(), nil
}

func (c *Command) findSaltfile() (string, error) {
	if c.saltfile != "" {
		if _, err := os.Stat(c.saltfile); err != nil {
			return "", Usagef("--saltfile: %w", err)
		}
		return c.saltfile, nil
	}
	for _, path := range []string{os.Getenv("SALT_SALTFILE"), "Saltfile", filepath.Join(os.Getenv("HOME"), ".salt", "Saltfile")} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, nil
		}
	}
	return "", nil
}

// readSaltfile gives the flags that are not on the command line the values under the command's name.
func (c *Command) readSaltfile() error {
	if strings.HasSuffix(c.Name(), "-master") || strings.HasSuffix(c.Name(), "-minion") {
		return nil // a daemon does not depend on where it was started
	}
	path, err := c.findSaltfile()
	if path == "" {
		return err
	}
	sections, err := config.ReadMapping(path)
	if err != nil {
		return err
	}
	for key, item := range sections.Dict(c.Name()).Named() {
		for name, option := range c.options {
			if option == key {
				key = name
			}
		}
		if flag := c.Flags().Lookup(key); flag == nil {
			c.PrintErrf("WARNING: %s: %s has no option %s\n", path, c.Name(), key)
		} else if !flag.Changed {
			if err := c.Flags().Set(flag.Name, value.Str(item)); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return nil
}
