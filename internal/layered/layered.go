// Package layered holds named entries that come from the configuration files,
// from changes made at run time and from pillar, as beacons and schedules do.
package layered

import "brine/internal/value"

// Table is not safe for concurrent use. The zero value is empty. Every dict
// that it gives out is frozen.
type Table struct {
	// files is what the configuration files held when they were last read.
	files, local, pillar *value.Dict
}

// SetFiles takes over what changed in the files since they were last read, so
// that changes made at run time to other entries stay.
func (t *Table) SetFiles(files *value.Dict) {
	files = snapshot(files)
	local := t.local.Copy()
	for name := range t.files.All() {
		if !files.Has(name) {
			local.Delete(name)
		}
	}
	for name, entry := range files.All() {
		if before, had := t.files.Lookup(name); !had || !value.Equal(before, entry) {
			local.Set(name, entry)
		}
	}
	t.files, t.local = files, value.Freeze(local)
}

// SetPillar replaces the entries from pillar.
func (t *Table) SetPillar(pillar *value.Dict) { t.pillar = snapshot(pillar) }

// SetLocal replaces the entries that are not from pillar.
func (t *Table) SetLocal(local *value.Dict) { t.local = value.Freeze(local.Copy()) }

// Local returns the entries from the files, with the changes made at run time.
func (t *Table) Local() *value.Dict { return t.local }

// Pillar returns the entries from pillar.
func (t *Table) Pillar() *value.Dict { return t.pillar }

// Merged returns the entries in force. A local one hides pillar's of the same name.
func (t *Table) Merged() *value.Dict {
	merged := t.pillar.Copy()
	merged.Update(t.local)
	return value.Freeze(merged)
}

// snapshot keys the entries by text, since users name them in calls.
func snapshot(entries *value.Dict) *value.Dict {
	named := value.NewDict(entries.Len())
	for name, entry := range entries.Named() {
		named.Set(name, value.Clone(entry))
	}
	return value.Freeze(named)
}

// Enabled reads the key "enabled", which is true when absent.
func Enabled(entries *value.Dict) bool {
	switch setting := entries.Get("enabled"); setting {
	case nil:
		return true
	case "false", "False":
		return false
	default:
		return value.Truth(setting)
	}
}
