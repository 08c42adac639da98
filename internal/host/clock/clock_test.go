package clock

import (
	"testing"
	"time"
)

// wednesday is noon on 6 January 2027.
var wednesday = time.Date(2027, 1, 6, 12, 0, 0, 0, time.UTC)

func TestNext(t *testing.T) {
	for text, want := range map[string]string{
		"5:00pm": "2027-01-06 17:00:00", "8am": "2027-01-07 08:00:00", "12:30 AM": "2027-01-07 00:30:00", "12:00": "2027-01-07 12:00:00",
		"Monday 5:00pm": "2027-01-11 17:00:00", "wed 9 a.m.": "2027-01-13 09:00:00", "Thursday": "2027-01-07 00:00:00",
		"2027-03-01T14:00:05": "2027-03-01 14:00:05", "11/29/2027 4:00pm": "2027-11-29 16:00:00", "2027-02-01": "2027-02-01 00:00:00",
		"March 3rd, 2028 at 1pm": "2028-03-03 13:00:00", "Jan 2 3pm": "2028-01-02 15:00:00", "2027-03-01 14:00+02:00": "2027-03-01 12:00:00",
		"2020-01-01 10:00": "0001-01-01 00:00:00",
	} {
		moment, err := Parse(text)
		if got := moment.Next(wednesday).UTC().Format(time.DateTime); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "soon", "25:00", "2027-02-30", "5pm tomorrow", "at"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestRange(t *testing.T) {
	for _, c := range []struct {
		start, end string
		want       bool
	}{
		{"8am", "5pm", true}, {"1pm", "5pm", false}, {"10pm", "6am", false}, {"10pm", "1pm", true},
		{"Monday 8am", "Friday 5pm", true}, {"Friday 5pm", "Monday 8am", false}, {"2027-01-01", "2027-01-06 12:00", true},
	} {
		start, _ := Parse(c.start)
		end, _ := Parse(c.end)
		if got := (&Range{Start: start, End: end}).Contains(wednesday); got != c.want {
			t.Errorf("%s to %s: got %v", c.start, c.end, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Monday 2027-03-01T5:00:01.5pm -0130")
	f.Fuzz(func(t *testing.T, text string) {
		if moment, err := Parse(text); err == nil {
			if next := moment.Next(wednesday); !next.IsZero() && !next.After(wednesday) {
				t.Errorf("%q comes next at %v", text, next)
			}
		}
	})
}
