package cron

import (
	"strings"
	"testing"
)

const recorded = "0 0 * * * mine\n" + managedMark + `
PATH=/bin
# two
# lines SALT_CRON_IDENTIFIER:A
7 * * * * a  b=c
#DISABLED#1 2 3 4 5 plain
# SALT_CRON_IDENTIFIER:boot
@reboot boot
not a job
`

func TestEdits(t *testing.T) {
	when := strings.Fields
	for _, c := range []struct {
		apply         change
		want          outcome
		before, after string
	}{
		{setting(job{when: when("random * * * *"), command: "a  b=c", identifier: "A"}), wasThere, "", ""},
		{setting(job{when: when("5:9 * * * *"), command: "a  b=c", identifier: "A"}), wasThere, "", ""},
		{setting(job{when: when("1 2 3 4 5"), command: "plain", identifier: "P"}), updated, "#DISABLED#", "# SALT_CRON_IDENTIFIER:P\n"},
		{setting(job{when: when("@daily"), command: "new", identifier: "boot"}), updated, "@reboot boot", "@daily new"},
		{removing(job{when: make([]string, 5), command: "mine"}), wasAbsent, "", ""},
		{removing(job{when: make([]string, 5), command: "plain"}), removed, "#DISABLED#1 2 3 4 5 plain\n", ""},
		{removing(job{identifier: "boot"}), removed, "# SALT_CRON_IDENTIFIER:boot\n@reboot boot\n", ""},
		{assigning("PATH", ""), updated, "PATH=/bin", `PATH=""`},
	} {
		tab := parse(recorded)
		if got, err := c.apply(&tab); got != c.want || err != nil || tab.String() != strings.Replace(recorded, c.before, c.after, 1) {
			t.Errorf("want %s of %q, got %s, %v:\n%s", c.want, c.before, got, err, tab)
		}
	}
}

func TestTextCannotAddALine(t *testing.T) {
	for _, apply := range []change{
		setting(job{when: []string{"@daily"}, command: "a\n@daily b"}), setting(job{when: []string{"@daily b #"}, command: "a"}), assigning("A", "1\n@daily b"),
	} {
		var tab table
		if _, err := apply(&tab); err == nil {
			t.Errorf("wrote:\n%s", tab)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(recorded)
	f.Fuzz(func(t *testing.T, text string) {
		if tab := parse(text); len(parse(tab.String()).jobs) != len(tab.jobs) {
			t.Errorf("jobs were lost or gained:\n%s", tab)
		}
	})
}

func TestAnIndentedCommentIsNoJob(t *testing.T) {
	if tab := parse(managedMark + "\n  # runs once a day at noon\n\t#A=1\n"); len(tab.jobs)+len(tab.env) > 0 {
		t.Errorf("got %+v", tab)
	}
}
