package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheTestsThatSecurityNamesExist(t *testing.T) {
	page, err := os.ReadFile("../SECURITY.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, named := range regexp.MustCompile("`([a-z/]+)\\.((?:Test|Fuzz)\\w+)`|`(\\w+\\.txtar)`").FindAllStringSubmatch(string(page), -1) {
		glob, word := "../internal/"+named[1]+"/*_test.go", "func "+named[2]+"("
		if named[3] != "" {
			glob, word = "script/"+named[3], ""
		}
		files, _ := filepath.Glob(glob)
		if !slices.ContainsFunc(files, func(file string) bool {
			text, err := os.ReadFile(file)
			return err == nil && strings.Contains(string(text), word)
		}) {
			t.Errorf("there is no %s", named[0])
		}
	}
}
