// Package clock waits, and reads the times that people write in schedules, such as
// "5:00pm", "Monday 8am" and "2027-03-01 14:00", in the machine's time zone.
package clock

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/pattern"
	"brine/internal/value"
)

// Moment is a time of which parts may be left out. Without a date it comes back every day, or every week.
type Moment struct {
	// year, month and day are zero when left out.
	year, month, day     int
	weekday              time.Weekday
	weekly               bool
	hour, minute, second int
	// zone is nil for the local one.
	zone *time.Location
}

var timeOfDay = pattern.Lazy(`(?:^|\s|(\d)t)(\d{1,2})(?:(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)\s*([ap]\.?m\b\.?)?|\s*([ap]\.?m\b\.?))\s*(z\b|utc\b|gmt\b|[+-]\d\d(?::?\d\d)?)?`)

// Parse reads a moment.
func Parse(text string) (Moment, error) {
	var m Moment
	date, valid := strings.ToLower(text), false
	if parts := timeOfDay().FindStringSubmatch(date); parts != nil {
		date = strings.Replace(date, parts[0], parts[1]+" ", 1)
		valid = m.readTime(parts[2], parts[3], parts[4], parts[5]+parts[6], parts[7]) && m.readDate(date)
	} else {
		valid = m.readDate(date) && (m.weekly || m.month != 0)
	}
	if !valid {
		return Moment{}, fmt.Errorf("cannot read %q as a time", text)
	}
	return m, nil
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // empty means zero
	return n
}

func (m *Moment) readTime(hour, minute, second, half, zone string) bool {
	m.hour, m.minute, m.second = number(hour), number(minute), number(second)
	if half != "" && m.hour <= 12 {
		if m.hour %= 12; half[0] == 'p' {
			m.hour += 12
		}
	}
	if zone != "" {
		m.zone = time.UTC
		if zone[0] == '+' || zone[0] == '-' {
			sign := number(zone[:1] + "1")
			m.zone = time.FixedZone(zone, sign*(number(zone[1:3])*3600+number(strings.TrimPrefix(zone[3:], ":"))*60))
		}
	}
	return m.hour < 24 && m.minute < 60 && m.second < 60
}

func (m *Moment) readDate(text string) bool {
	var words []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t,-/.", r) }) {
		if weekday, ok := weekdayNamed(word); ok {
			m.weekday, m.weekly = weekday, true
		} else if word[0] <= '9' {
			words = append(words, strings.TrimRight(word, "stndrh")) // 1st, 22nd
		} else if word != "at" && word != "on" && word != "of" {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return true
	}
	for _, layout := range []string{
		"2006 1 2", "1 2 2006", "2 1 2006", "20060102", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006",
		"2006 Jan 2", "Jan 2", "January 2", "2 Jan", "2 January", "1 2",
	} {
		if date, err := time.Parse(layout, strings.Join(words, " ")); err == nil {
			m.year, m.month, m.day, m.weekly = date.Year(), int(date.Month()), date.Day(), false
			return true
		}
	}
	return false
}

func weekdayNamed(word string) (time.Weekday, bool) {
	for day := range time.Saturday + 1 {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), word) {
			return day, true
		}
	}
	return 0, false
}

// UnmarshalValue implements bind.Unmarshaler.
func (m *Moment) UnmarshalValue(v any) (err error) {
	switch written := v.(type) {
	case string:
		*m, err = Parse(written)
	case time.Time:
		*m, err = Parse(written.Format(time.DateTime))
	default:
		err = errors.New("want a time in quotes: YAML reads 12:30 as a number")
	}
	return err
}

// Recurs reports whether the moment has no year.
func (m Moment) Recurs() bool { return m.year == 0 }

// On fills the missing parts from now: today's date, or that of the weekday in the week that starts today.
func (m Moment) On(now time.Time) time.Time {
	if m.zone != nil {
		now = now.In(m.zone)
	}
	year, month, day := now.Date()
	if m.year != 0 {
		year = m.year
	}
	if m.month != 0 {
		month, day = time.Month(m.month), m.day
	}
	if m.weekly {
		day += int(m.weekday-now.Weekday()+7) % 7
	}
	return time.Date(year, month, day, m.hour, m.minute, m.second, 0, now.Location())
}

// Next is the first time after t at which the moment comes, or zero if it never does.
func (m Moment) Next(t time.Time) time.Time {
	noon := time.Date(t.Year(), t.Month(), t.Day(), 12, 0, 0, 0, t.Location()) // no change of clocks skips a day from here
	for _, from := range []time.Time{t, noon, noon.AddDate(0, 0, 1), noon.AddDate(0, 0, 2), noon.AddDate(1, 0, 0)} {
		if at := m.On(from); at.After(t) {
			return at
		}
	}
	return time.Time{}
}

// Range is the time from Start to End, or with Invert all other time. One that recurs may span midnight.
type Range struct {
	Start, End Moment
	Invert     bool
}

// UnmarshalValue implements bind.Unmarshaler.
func (r *Range) UnmarshalValue(v any) error {
	var written struct {
		Start  Moment `salt:"start,required"`
		End    Moment `salt:"end,required"`
		Invert bool   `salt:"invert"`
	}
	if _, ok := v.(*value.Dict); !ok {
		return bind.Mismatch("a mapping with start and end", v)
	}
	if err := bind.Into(v, &written); err != nil {
		return err
	}
	*r = Range(written)
	if now := time.Now(); !r.Start.Recurs() && !r.End.Recurs() && !r.End.On(now).After(r.Start.On(now)) {
		return errors.New("end must be later than start")
	}
	return nil
}

// Contains reports whether now is in the range.
func (r *Range) Contains(now time.Time) bool {
	now = now.Truncate(time.Second)
	start, end := r.Start.On(now), r.End.On(now)
	started, ended := !now.Before(start), now.After(end)
	inside := started && !ended
	if end.Before(start) && r.Start.Recurs() && r.End.Recurs() {
		inside = started || !ended
	}
	return inside != r.Invert
}
