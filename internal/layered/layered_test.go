package layered

import (
	"testing"

	"pgregory.net/rapid"

	"brine/internal/value"
)

func TestEachEntryFollowsItsLatestChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table
		files, want := value.NewDict(0), value.NewDict(0)
		for step := range rapid.IntRange(1, 20).Draw(t, "steps") {
			name, local := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"), table.Local().Copy()
			switch rapid.IntRange(0, 2).Draw(t, "action") {
			case 0:
				files.Set(name, step)
				want.Set(name, step)
			case 1:
				if _, had := files.Delete(name); had {
					want.Delete(name)
				}
			case 2:
				local.Set(name, -step-1)
				want.Set(name, -step-1)
				table.SetLocal(local)
			}
			if table.SetFiles(files); !value.Equal(table.Merged(), want) {
				t.Fatalf("got %v, want %v", table.Merged(), want)
			}
		}
	})
}
