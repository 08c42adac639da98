package schedule

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// cronTimes is the value of a job's cron.
type cronTimes struct {
	times cron.Schedule
	// frequent is set if the hour or the minute is * or a step of it.
	frequent bool
}

// parseCron reads croniter's dialect: a sixth field is the seconds, and Sunday is also 7.
func parseCron(text string) (cronTimes, error) {
	fields := strings.Fields(text)
	if len(fields) == 5 {
		fields = append(fields, "0")
	}
	switch {
	case len(fields) == 6 && !strings.Contains(text, "="):
		days := strings.Split(fields[4], ",")
		for i, day := range days {
			if day == "7" {
				days[i] = "0"
			} else if from, ok := strings.CutSuffix(strings.Replace(strings.ToLower(day), "-sun", "-7", 1), "-7"); ok {
				days[i] = from + "-6,0"
			}
		}
		fields[4] = strings.Join(days, ",")
		text = fields[5] + " " + strings.Join(fields[:5], " ")
	case len(fields) == 1 && fields[0][0] == '@':
		text = fields[0]
	default:
		return cronTimes{}, errors.New("want five fields, or six with the seconds last")
	}
	times, err := cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor).Parse(text)
	return cronTimes{times, text == "@hourly" || len(fields) == 6 && (fields[0][0] == '*' || fields[1][0] == '*')}, err
}

// next gives a job with set times one run a day for each, as cron(8) does.
// Left to itself, the library skips an hour that the clocks skip and runs twice in one that they repeat.
func (c cronTimes) next(t time.Time) time.Time {
	if c.frequent {
		return c.times.Next(t)
	}
	for wall := c.times.Next(sameClock(t, time.UTC)); !wall.IsZero(); wall = c.times.Next(wall) {
		at := sameClock(wall, t.Location())
		if early := wall.Sub(sameClock(at, time.UTC)); early > 0 { // there is no such time today
			at = at.Add(early)
		}
		if at.After(t) {
			return at
		}
	}
	return time.Time{}
}

// sameClock is the moment at which the clocks of another zone read as t's do.
func sameClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
