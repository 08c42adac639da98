package remote

import (
	"strings"
	"unicode"

	"brine/internal/cli"
	"brine/internal/client"
	"brine/internal/value"
)

// NoMinions is what Salt prints for a target that matches none.
const NoMinions = "No minions matched the target. No command was sent, no jid was assigned."

// ErrNoReturn ends a command that no minion could answer.
var ErrNoReturn error = cli.Exit{Code: cli.ExitNoReturn, Message: "ERROR: No return received"}

// TargetFlags are the flags that say what kind a target is.
type TargetFlags struct {
	command   *cli.Command
	kinds     []string
	delimiter string
}

// AddTargetFlags adds a flag for each kind. Letters lists the short forms that the command can spare.
func AddTargetFlags(c *cli.Command, letters string) *TargetFlags {
	t := &TargetFlags{command: c}
	for _, kind := range []struct{ letter, name, meaning string }{
		{"E", "pcre", "a regular expression on the id"},
		{"L", "list", "a list of ids, with commas between"},
		{"G", "grain", "a grain and a glob: os:Debian"},
		{"P", "grain-pcre", "a grain and a regular expression"},
		{"N", "nodegroup", "the name of a nodegroup"},
		{"C", "compound", "an expression: 'web* and not G@os:Debian'"},
		{"I", "pillar", "a pillar key and a glob"},
		{"J", "pillar-pcre", "a pillar key and a regular expression"},
		{"S", "ipcidr", "an IP address or network"},
	} {
		if !strings.Contains(letters, kind.letter) {
			kind.letter = ""
		}
		c.Flags().BoolP(kind.name, kind.letter, false, "The target is "+kind.meaning)
		t.kinds = append(t.kinds, kind.name)
	}
	c.Flags().StringVar(&t.delimiter, "delimiter", ":", "The `text` between the keys of a grain or pillar target")
	c.Refuse("range", "R", "targeting by a range server")
	return t
}

// Target reads the command's target argument.
func (t *TargetFlags) Target(text string) (client.Target, error) {
	var chosen []string
	for _, kind := range t.kinds {
		if t.command.Flags().Lookup(kind).Value.String() == "true" {
			chosen = append(chosen, kind)
		}
	}
	target := client.Target{Tgt: text, TgtType: "glob", Delimiter: t.delimiter}
	if len(chosen) > 1 {
		return target, cli.Usagef("The options --%s are mutually exclusive. Please only choose one of them", strings.Join(chosen, "/--"))
	}
	if len(chosen) == 1 {
		target.TgtType = strings.ReplaceAll(chosen[0], "-", "_")
	}
	if target.TgtType == "list" {
		target.Tgt = value.ListFrom(strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }))
	}
	return target, nil
}
