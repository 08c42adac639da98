package recent

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyWhatIsUsedStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New[string, int](100, time.Minute)
		m.Put("used", 1, 1)
		m.Put("idle", 2, 1)
		for range 5 {
			time.Sleep(59 * time.Second)
			if got, _ := m.Get("used"); got != 1 {
				t.Fatal("an entry in use was dropped")
			}
		}
		if _, ok := m.Get("idle"); ok {
			t.Error("an idle entry stayed")
		}
		time.Sleep(2 * time.Minute)
		synctest.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.young != nil || m.old != nil || m.aging != nil {
			t.Error("an idle map holds entries or a timer")
		}
	})
}

func TestWeightBoundsBothGenerations(t *testing.T) {
	m := New[int, int](100, time.Hour)
	for i := range 1000 {
		m.Put(i, i, 10)
	}
	if _, ok := m.Get(990); !ok || len(m.young)+len(m.old) > 20 {
		t.Errorf("the last generation is there: %v, entries: %d", ok, len(m.young)+len(m.old))
	}
}
