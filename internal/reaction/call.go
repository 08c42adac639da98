package reaction

import (
	"errors"
	"fmt"
	"slices"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/state"
	"brine/internal/value"
)

// User is whom the runs and local calls of reactions belong to.
const User = "Reactor"

// Kind says where a call runs.
type Kind string

// The kinds of call.
const (
	Local  Kind = "local"  // on the targeted minions
	Runner Kind = "runner" // on the master
	Wheel  Kind = "wheel"  // on the master
	Caller Kind = "caller" // on the minion that sent the event
)

// Call is one thing that a reaction asks for.
type Call struct {
	ID      string      `salt:"id"`
	Kind    Kind        `salt:"kind"`
	Fun     string      `salt:"fun"`
	Tgt     any         `salt:"tgt,omitempty"`
	TgtType string      `salt:"tgt_type,omitempty"`
	Args    []any       `salt:"arg"`
	Kwargs  *value.Dict `salt:"kwarg"`
	// Delimiter, Returner and Metadata are those of a local call's job.
	Delimiter string `salt:"delimiter,omitempty"`
	Returner  string `salt:"ret,omitempty"`
	Metadata  any    `salt:"metadata,omitempty"`

	// Line is where the call stands in its file, as far as can be told.
	Line int
	// Guarded lists the Args that came from the event and look like keyword arguments.
	Guarded []int
}

// Function is the call's name as written, such as local.cmd.run.
func (c Call) Function() string { return string(c.Kind) + "." + c.Fun }

// JobArguments is the argument list of a local or caller call's job.
func (c Call) JobArguments() *value.List {
	args := slices.Clone(c.Args)
	for _, i := range c.Guarded {
		args[i] = fn.Positional(args[i])
	}
	return fn.JoinArgs(args, c.Kwargs)
}

type jobOptions struct {
	Tgt       any    `salt:"tgt"`
	TgtType   string `salt:"tgt_type,alias=expr_form"`
	Delimiter string `salt:"delimiter"`
	Returner  string `salt:"ret"`
	Metadata  any    `salt:"metadata"`
}

// compilerKeys are in every chunk, and are no arguments.
var compilerKeys = []string{"__id__", "__sls__", "__env__", "order", "fun", "state", "args", "arg", "kwarg"}

func (d *document) call(chunk *state.Chunk) (Call, error) {
	c := Call{ID: d.Expand(chunk.ID), Kind: Kind(d.Expand(chunk.State)), Fun: d.Expand(chunk.Fun), Kwargs: value.NewDict(0)}
	if c.Kind == "cmd" {
		c.Kind = Local
	}
	if !slices.Contains([]Kind{Local, Runner, Wheel, Caller}, c.Kind) {
		return c, fmt.Errorf("%s is no reaction: it must start with local, runner, wheel or caller", c.Function())
	}
	if err := d.arguments(&c, chunk); err != nil {
		return c, err
	}
	if c.Kind != Local {
		return c, nil
	}
	var options jobOptions
	if err := bind.Into(d.fill(chunk.Low), &options); err != nil {
		return c, err
	}
	if text, ok := chunk.Low.Get("tgt").(string); ok && value.Hashable(options.Tgt) {
		options.Tgt = d.Expand(text) // an id such as "true" is no truth
	}
	if options.Tgt == nil || options.Tgt == "" {
		return c, errors.New("a local call needs tgt")
	}
	c.Tgt, c.TgtType, c.Delimiter, c.Returner, c.Metadata = options.Tgt, options.TgtType, options.Delimiter, options.Returner, options.Metadata
	return c, nil
}

// arguments reads either style: args, or else arg and kwarg and, on the master, the call's other keys.
func (d *document) arguments(c *Call, chunk *state.Chunk) error {
	if args, ok := chunk.Low.Lookup("args"); ok {
		if err := d.keywords(c, args); err != nil && c.Kind == Caller {
			c.Kwargs = value.NewDict(0)
			d.positionals(c, args)
		} else if err != nil {
			return fmt.Errorf("args: %w", err)
		}
		return nil
	}
	d.positionals(c, chunk.Low.Get("arg"))
	if err := d.keywords(c, chunk.Low.Get("kwarg")); err != nil {
		return fmt.Errorf("kwarg: %w", err)
	}
	if c.Kind == Local || c.Kind == Caller || chunk.Low.Has("kwarg") {
		return nil
	}
	for key, item := range chunk.Low.Named() {
		if !slices.Contains(compilerKeys, key) && (key != "name" || chunk.Name != chunk.ID) {
			c.Kwargs.Set(d.Expand(key), d.fill(item))
		}
	}
	return nil
}

// keywords takes a mapping, or a list of mappings.
func (d *document) keywords(c *Call, written any) error {
	var mappings []*value.Dict
	if err := bind.Into(d.fill(written), &mappings); err != nil {
		return errors.New("want a list of name: value items")
	}
	for _, mapping := range mappings {
		c.Kwargs.Update(mapping)
	}
	return nil
}

func (d *document) positionals(c *Call, written any) {
	fromEvent := d.mingled
	if _, text := written.(string); text {
		if list, ok := d.fill(written).(*value.List); ok {
			written, fromEvent = list, true
		}
	}
	var items []any
	_ = bind.Into(written, &items) // anything binds to a list of values
	for _, item := range items {
		if !fromEvent && d.authorsKeyword(c, item) {
			continue
		}
		filled := d.fill(item)
		if (fromEvent || d.Holds(item)) && fn.LooksLikeKeyword(filled) {
			c.Guarded = append(c.Guarded, len(c.Args))
		}
		c.Args = append(c.Args, filled)
	}
}

// authorsKeyword takes an item of arg that the file itself made a keyword
// argument. With event text in it, it is parsed here, before that text is filled in.
func (d *document) authorsKeyword(c *Call, item any) bool {
	if marked, ok := item.(*value.Dict); ok && marked.Get(fn.KwargMarker) == true {
		filled, _ := d.fill(marked).(*value.Dict)
		c.Kwargs.Update(filled)
		c.Kwargs.Delete(fn.KwargMarker)
		return true
	}
	word, _ := item.(string)
	name, written, ok := d.Keyword(word)
	if !ok || !d.Holds(word) && (c.Kind == Local || c.Kind == Caller) {
		return false // a minion reads plain keywords itself, and the job shows them as written
	}
	c.Kwargs.Set(name, d.fill(written))
	return true
}
