package output

import "strings"

// Explain is the text of a Salt error that carries details: the problem, then the details as nested prints them.
func Explain(problem string, details any) string {
	opts := Defaults()
	return problem + ". Additional info follows:\n\n" + strings.TrimRight(string(Append(nil, "nested", details, &opts)), "\n")
}
