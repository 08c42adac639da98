package heap

import (
	"testing"

	"pgregory.net/rapid"
)

func TestABusyProgramTakesNoMoreThanItsHeadroomBeyondGosRule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := rapid.Uint64Range(0, 1<<33).Draw(t, "live")
		if garbage := max(live, smallest) * uint64(percent(live, 10, true)) / 100; garbage > max(live, headroom) || garbage < headroom/2 {
			t.Errorf("a busy program may make %d bytes of garbage", garbage)
		}
		if idle, crowded := percent(live, 10, false), percent(live, crowd+1, true); idle != 100 || crowded != 70 {
			t.Errorf("idle %d%%, crowded %d%%", idle, crowded)
		}
	})
}
