package config

import (
	"errors"
	"fmt"

	"brine/internal/value"
)

// Weight says what a Remark means for a daemon.
type Weight int

// The weights.
const (
	// Ignored is what Salt has no use for either.
	Ignored Weight = iota
	Unsupported
	// Fatal stops start-up.
	Fatal
)

// Remark is something wrong at a place in the configuration. Line is zero if no line is to blame.
type Remark struct {
	File   string
	Line   int
	Text   string
	Weight Weight
}

func (r Remark) Error() string {
	if r.Line == 0 {
		return r.File + ": " + r.Text
	}
	return fmt.Sprintf("%s:%d: %s", r.File, r.Line, r.Text)
}

// Inspection is what was found in reading a configuration.
type Inspection struct {
	Remarks []Remark
	// Files are those that set any option, in the order read.
	Files []string
	// Replaced holds the reactor's entries that Salt drops, because a later file sets the option again.
	Replaced []any

	tree *tree
}

// Refuses reports whether the daemon would not start.
func (i *Inspection) Refuses() bool {
	for _, remark := range i.Remarks {
		if remark.Weight == Fatal {
			return true
		}
	}
	return false
}

// Place returns the file and line that set an option, or else the main file.
func (i *Inspection) Place(option string) (file string, line int) {
	if _, set := i.tree.origin[option]; !set {
		return i.tree.main, 0
	}
	return i.tree.place(option)
}

// InspectMaster is LoadMaster, but leaves out what it would refuse, and says so in Inspection.
// The result is for reports only: it may lack an option that restricts access.
func InspectMaster(dir string, flags *value.Dict) (*Master, error) {
	return loadMaster(dir, flags, true)
}

// InspectMinion is InspectMaster for a minion.
func InspectMinion(dir string, flags *value.Dict) (*Minion, error) {
	return loadMinion(dir, flags, true)
}

// Inspect reads the same files again, with the same flags, as InspectMinion does.
func (m *Minion) Inspect() (*Minion, error) { return InspectMinion(m.Dir, m.flags) }

// remark notes something about an option.
func (t *tree) remark(weight Weight, option, format string, args ...any) {
	file, line := t.place(option)
	t.Remarks = append(t.Remarks, Remark{file, line, fmt.Sprintf(format, args...), weight})
}

// refuse notes an error in a file. Reading goes on, so that one start shows every mistake.
func (t *tree) refuse(file string, err error) {
	remark, placed := errors.AsType[Remark](err)
	if !placed {
		remark = Remark{File: file, Text: err.Error(), Weight: Fatal}
	}
	t.Remarks = append(t.Remarks, remark)
}

// verdict returns the warnings, and an error if any remark is fatal.
func (t *tree) verdict() (warnings []string, err error) {
	for _, remark := range t.Remarks {
		if remark.Weight == Fatal {
			err = errors.Join(err, remark)
		} else {
			warnings = append(warnings, remark.Error())
		}
	}
	return warnings, err
}
