package compat

import (
	"context"
	"slices"
	"strings"

	"brine/internal/fn"
	"brine/internal/site"
	"brine/internal/value"
)

// PillarSource returns a minion's pillar.
type PillarSource func(context.Context) (*value.Dict, error)

// checkCompiledPillar covers a pillar whose files are the master's.
func (c *Checker) checkCompiledPillar(source PillarSource) {
	at := place{"pillar", OnMinions}
	pillar, err := source(c.ctx)
	if err != nil {
		c.add(at, 0, Blocks, "the pillar was not checked: %v", err)
		return
	}
	c.checkSensors(at, &entry{children: entriesOf(pillar, func(string) int { return 0 })})
	if pillar.Dict("beacons").Len() > 0 && c.cfg.Beacons.Len() > 0 {
		c.addOption("beacons", "", Differs, "these beacons will run beside the pillar's; Salt runs only the pillar's")
	}
}

// checkSensors covers the keys that mean the same in a configuration and in a pillar.
func (c *Checker) checkSensors(at place, root *entry) {
	for _, section := range root.children {
		for _, e := range section.children {
			switch {
			case section.key == "schedule":
				c.checkScheduled(at, e)
			case at.on == OnMaster:
			case section.key == "beacons" && e.key != "enabled" && !e.item:
				c.checkBeacon(at, e.key, e)
			case section.key == "mine_functions":
				name := e.key
				if alias := e.find("mine_function"); alias != nil {
					name = alias.value
				}
				c.checkFunction(at, e.line, name)
			}
		}
	}
}

func (c *Checker) checkBeacon(at place, kind string, options *entry) {
	if module := options.find("beacon_module"); module != nil {
		kind = module.value
	}
	if isLiteral(kind) && !slices.Contains(c.Beacons, kind) && !c.programs[site.Beacons+"."+kind] {
		c.add(at, options.line, Unsupported, "the beacon %s is not available", kind)
	}
	if misspelt := options.find("onchange_only"); misspelt != nil && misspelt.isSet() {
		c.add(at, misspelt.line, Differs, "onchange_only will take effect; Salt ignores it")
	}
}

func (c *Checker) checkScheduled(at place, job *entry) {
	for _, e := range job.children {
		switch {
		case e.key == "returner" && e.isSet():
			c.add(at, e.line, Unsupported, "returners are not supported, so the result goes to the master")
		case e.key != "function":
		case at.on == OnMaster:
			c.checkIn(c.Runners, "the runner", at, e.line, e.value)
		default:
			c.checkFunction(at, e.line, e.value)
		}
	}
}

// isFunctionName reports whether text is written as module.function, with no part left to a template.
func isFunctionName(text string) bool {
	module, function, dotted := strings.Cut(text, ".")
	return dotted && isWord(module) && isWord(function)
}

func isWord(text string) bool {
	return text != "" && isLiteral(text) && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// hasFunction takes a site's program to have any function, because only running it would tell.
func (c *Checker) hasFunction(on Scope, name string) bool {
	if on == OnMaster {
		_, found := c.Own.Lookup(name)
		return found
	}
	_, found := c.Funcs.Lookup(name)
	module, _, _ := strings.Cut(name, ".")
	return found || c.programs[site.Modules+"."+module]
}

func (c *Checker) checkFunction(at place, line int, name string) {
	if isFunctionName(name) && !c.hasFunction(at.on, name) {
		c.add(at, line, Unsupported, "the function %s is not available", name)
	}
}

func (c *Checker) checkIn(registry *fn.Registry, what string, at place, line int, name string) {
	if registry == nil || !isFunctionName(name) {
		return
	}
	if _, found := registry.Lookup(name); !found {
		c.add(at, line, Unsupported, "%s %s is not available", what, name)
	}
}
