package bind

import (
	"fmt"
	"strings"
	"time"

	"brine/internal/value"
)

// Moment is a time, given as a duration back from now or as a date and time. One without a zone is local.
type Moment struct {
	time.Time
}

// UnmarshalValue implements Unmarshaler.
func (m *Moment) UnmarshalValue(v any) error {
	now, text := time.Now(), value.Str(v)
	stamp := strings.Replace(text, " ", "T", 1)
	if len(text) <= len(time.TimeOnly) && strings.Contains(text, ":") {
		stamp = now.Format(time.DateOnly) + "T" + text
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, stamp, time.Local); err == nil {
			m.Time = at
			return nil
		}
	}
	ago, err := Duration(v)
	if err != nil || ago < 0 {
		return fmt.Errorf("%s is neither a duration such as 10m nor a time such as 2026-03-01T12:00", value.Repr(text))
	}
	m.Time = now.Add(-ago)
	return nil
}
