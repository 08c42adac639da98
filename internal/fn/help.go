package fn

import (
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/value"
)

// Help is the function's text for sys.doc and usage messages.
func (f Func) Help() string { return Help(f.Name, f.Doc, f.Signature()) }

// Help lays out a declaration: its purpose, how to call it, and each documented argument.
func Help(name, doc string, sig *bind.Signature) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n    %s\n", doc, Usage(name, sig))
	gap := "\n"
	for _, field := range sig.Fields {
		if field.Doc != "" {
			fmt.Fprintf(&text, "%s%s: %s\n", gap, field.Name, field.Doc)
			gap = ""
		}
	}
	return text.String()
}

// Usage is a signature in Python's notation, without the unsupported arguments.
func Usage(name string, sig *bind.Signature) string {
	var positional, keyword []string
	for _, field := range sig.Fields {
		if field.Unsupported {
			continue
		}
		part := field.Name
		if !field.Required {
			part += "=" + value.Repr(field.Default)
		}
		if field.KeywordOnly {
			keyword = append(keyword, part)
		} else {
			positional = append(positional, part)
		}
	}
	if sig.TakesArgs() {
		positional = append(positional, "*args")
	}
	if sig.TakesKwargs() {
		keyword = append(keyword, "**kwargs")
	}
	return name + "(" + strings.Join(append(positional, keyword...), ", ") + ")"
}
