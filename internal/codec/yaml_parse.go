package codec

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

// parseYAML returns the root of text's only document, or nil if it has none.
func parseYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if err == nil {
		if err = decoder.Decode(&second); err == nil {
			return nil, nodeError(&second, "expected a single document in the stream, but found another document")
		}
	}
	if !errors.Is(err, io.EOF) {
		e := &SyntaxError{Problem: strings.TrimPrefix(err.Error(), "yaml: ")}
		if _, err := fmt.Sscanf(e.Problem, "line %d:", &e.Line); err == nil {
			_, e.Problem, _ = strings.Cut(e.Problem, ": ")
		}
		return nil, e
	}
	if len(first.Content) == 0 {
		return nil, nil
	}
	return first.Content[0], nil
}
