package schedule

import (
	"strings"
	"testing"
	"time"
)

func TestCronWhenTheClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"America/New_York", "30 2 * * *", "2027-03-13", "13 02:30 EST, 14 03:30 EDT, 15 02:30 EDT"},
		{"Europe/Berlin", "30 2 * * *", "2027-03-27", "27 02:30 CET, 28 03:30 CEST, 29 02:30 CEST"},
		{"America/New_York", "30 1 * * *", "2027-11-06", "06 01:30 EDT, 07 01:30 EDT, 08 01:30 EST"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30", "30 02:30 CEST, 31 02:30 CET, 01 02:30 CET"},
		{"America/New_York", "30 * * * *", "2027-11-07", "07 00:30 EDT, 07 01:30 EDT, 07 01:30 EST"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Skip("needs tzdata")
		}
		times, err := parseCron(c.cron)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.ParseInLocation(time.DateOnly, c.from, zone)
		var runs []string
		for range 3 {
			at = times.next(at)
			runs = append(runs, at.Format("02 15:04 MST"))
		}
		if got := strings.Join(runs, ", "); got != c.want {
			t.Errorf("%s in %s: got %s", c.cron, c.zone, got)
		}
	}
}
