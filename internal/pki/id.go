package pki

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxIDLength = 255

// CheckID refuses an id that is not one visible file name, or that would mean
// other minions when used as a glob.
func CheckID(id string) error {
	switch {
	case !isFileName(id):
		return fmt.Errorf("the minion id %.80q is not a file name of 1 to %d bytes without slashes or a leading dot", id, maxIDLength)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("the minion id %q holds characters that are not text", id)
	case strings.ContainsAny(id, "*?[]"):
		return fmt.Errorf("the minion id %q holds a pattern character: * ? [ or ]", id)
	}
	return nil
}

// CheckNewID is CheckID for an id that is not accepted yet. It must also mean
// only itself in a list or a compound target.
func CheckNewID(id string) error {
	if err := CheckID(id); err != nil {
		return err
	}
	matcher := len(id) > 2 && unicode.IsUpper(rune(id[0])) && (id[1] == '@' || id[2] == '@' && strings.ContainsRune("GPIJ", rune(id[0])))
	if matcher || strings.ContainsRune(id, ',') || strings.ContainsFunc(id, unicode.IsSpace) {
		return fmt.Errorf("the minion id %q would read as a list or a compound target", id)
	}
	return nil
}

func isFileName(id string) bool {
	return id != "" && len(id) <= maxIDLength && id[0] != '.' && !strings.ContainsAny(id, "/\\\x00")
}
