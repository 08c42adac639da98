package beacon

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/value"
)

type logConfig struct {
	File string `salt:"file"`
	Tags bind.Map[struct {
		Regex string `salt:"regex"`
	}] `salt:"tags"`
	patterns bind.Map[matcher]
}

func (c *logConfig) Validate() error {
	if c.File == "" {
		return errors.New("file is empty")
	}
	for tag, options := range c.Tags.All() {
		if options.Regex == "" {
			continue
		}
		matches, err := matchStart(options.Regex)
		if err != nil {
			return fmt.Errorf("bad regex for tag %s: %w", tag, err)
		}
		c.patterns = append(c.patterns, bind.Entry[matcher]{Key: tag, Value: matches})
	}
	return nil
}

// Log fires for each new line of a file that matches a tag's regular expression.
func Log() Kind {
	run := func(ctx context.Context, config logConfig, out *Sink) error {
		log := tail{path: config.File, split: bufio.ScanLines}
		defer log.close()
		return out.Poll(ctx, func() error {
			return log.read(func(record []byte) {
				line := strings.ToValidUTF8(strings.TrimPrefix(string(record), "\uFEFF"), "\uFFFD")
				for tag, matches := range config.patterns.All() {
					if matches(line) {
						out.Emit(tag, value.DictOf("match", "yes", "raw", line, "error", ""))
					}
				}
			})
		})
	}
	return Def("log", run, has("file", "Configuration for log beacon must contain file option."))
}
