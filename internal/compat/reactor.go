package compat

import (
	"os"
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/pattern"
	"brine/internal/reaction"
	"brine/internal/value"
)

func (c *Checker) checkReactor() {
	rules, err := reaction.ParseRules(c.cfg.ReactorRules)
	if err != nil {
		c.addOption("reactor", "", Blocks, "%v", err)
		return
	}
	c.checkDeadRules(rules)
	if c.Files == nil {
		return
	}
	compiler := reaction.Compiler{Files: c.Files, Renderer: c.Renderer}
	for _, rule := range rules {
		for _, written := range rule.Files {
			for _, file := range compiler.Expand(c.ctx, c.call, written) {
				c.checkReaction(compiler, file)
			}
		}
	}
}

// checkDeadRules finds the rules that never fire under Salt, or less often.
func (c *Checker) checkDeadRules(rules []reaction.Rule) {
	written := c.cfg.ReactorRules
	revived := func(tag, why string) { c.addOption("reactor", tag, Differs, revival, tag, why) }
	if path, ok := written.(string); ok {
		text, _ := os.ReadFile(path) // ParseRules has read it
		written, _ = codec.LoadYAML(string(text))
		revived = func(tag, why string) {
			line := 0
			if e := outline(string(text)).find(tag); e != nil {
				line = e.line
			}
			c.add(place{path, c.self}, line, Differs, revival, tag, why)
		}
	}
	all := func(entry any, why string) {
		tags, _ := entry.(*value.Dict)
		for tag := range tags.Named() {
			revived(tag, why)
		}
	}
	all(written, "Salt wants a list here, not a mapping")
	for _, entry := range c.cfg.Inspection.Replaced {
		all(entry, "in Salt a later file's reactor option replaces this one")
	}
	entries, _ := written.(*value.List)
	for _, entry := range entries.Items() {
		if tags, _ := entry.(*value.Dict); tags.Len() > 1 {
			all(entry, "Salt skips an item with more than one tag")
		}
	}
	for _, rule := range rules {
		if coversMore(rule.Pattern) {
			revived(rule.Pattern, "in Salt it misses the beacon's events that have anything after the last slash")
		}
	}
}

const revival = "the reactor's entry %s was dead and will now fire: %s"

// plainBeacons put nothing after their name in a tag.
var plainBeacons = strings.Fields("btmp cert_info diskusage load memusage network_info pkg ps salt_monitor swapusage wtmp")

func coversMore(glob string) bool {
	tag := strings.NewReplacer("*", "x", "?", "x").Replace(glob) + "detail"
	parts := strings.Split(tag, "/")
	return reaction.Covers(glob, tag) && !pattern.MatchGlob(glob, tag) && !slices.Contains(plainBeacons, parts[len(parts)-2])
}

func (c *Checker) checkReaction(compiler reaction.Compiler, file string) {
	at, path := place{file, c.self}, file
	if ref, served := fileserver.ParseURL(file, ""); served {
		if located, err := c.Files.Locate(c.ctx, c.call, ref); err == nil {
			at.file, path = c.nameOf(ref, located), located
		}
	}
	if c.read[at.file] {
		return
	}
	c.read[at.file] = true
	for _, problem := range compiler.Check(c.ctx, c.call, file, c.hasReaction) {
		where, kind := at, Unsupported
		if problem.OnMinions {
			where.on = OnMinions
		}
		if problem.Advice {
			kind = Note
		}
		c.add(where, problem.Line, kind, "%s", problem.Problem)
	}
	text, _ := os.ReadFile(path) // Check has reported a file that cannot be read
	for _, id := range outline(withoutJinja(string(text))).children {
		for _, call := range id.children {
			if c.self == OnMaster && strings.HasPrefix(call.key, string(reaction.Caller)+".") {
				c.add(at, call.line, Differs, "%s will run on the minion that sent the event; Salt runs it on the master's machine", call.key)
			}
		}
	}
}

func (c *Checker) hasReaction(kind reaction.Kind, name string) (found bool) {
	switch {
	case kind == reaction.Local:
		found = c.hasFunction(OnMinions, name)
	case kind == reaction.Caller: // also what a template calls
		found = c.hasFunction(c.self, name) || c.hasFunction(OnMinions, name)
	case c.self != OnMaster:
	case kind == reaction.Runner:
		_, found = c.Runners.Lookup(name)
	default:
		_, found = c.Wheel.Lookup(name)
	}
	return found
}
