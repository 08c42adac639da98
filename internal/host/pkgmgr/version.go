package pkgmgr

import (
	"cmp"
	"strings"
)

// splitVersion takes apart [epoch:]version[-release].
func splitVersion(text string) (epoch, version, release string) {
	version = text
	if before, after, ok := strings.Cut(text, ":"); ok {
		epoch, version = before, after
	}
	if i := strings.LastIndexByte(version, '-'); i >= 0 {
		version, release = version[:i], version[i+1:]
	}
	return epoch, version, release
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// span cuts off the leading bytes of one class.
func span(text string, inClass func(byte) bool) (head, rest string) {
	i := 0
	for i < len(text) && inClass(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// compareNumbers orders runs of digits of any length.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// compareDeb follows deb-version(7).
func compareDeb(a, b string) int {
	epochA, versionA, releaseA := splitVersion(a)
	epochB, versionB, releaseB := splitVersion(b)
	return cmp.Or(compareNumbers(epochA, epochB), compareDebPart(versionA, versionB), compareDebPart(releaseA, releaseB))
}

func compareDebPart(a, b string) int {
	notDigit := func(c byte) bool { return !isDigit(c) }
	for a != "" || b != "" {
		var x, y string
		x, a = span(a, notDigit)
		y, b = span(b, notDigit)
		for i := range max(len(x), len(y)) {
			if order := cmp.Compare(debWeight(x, i), debWeight(y, i)); order != 0 {
				return order
			}
		}
		x, a = span(a, isDigit)
		y, b = span(b, isDigit)
		if order := compareNumbers(x, y); order != 0 {
			return order
		}
	}
	return 0
}

// debWeight puts a tilde first, then the end of the text, then letters, then the rest.
func debWeight(text string, i int) int {
	switch {
	case i >= len(text):
		return 0
	case text[i] == '~':
		return -1
	case isLetter(text[i]):
		return int(text[i])
	}
	return int(text[i]) + 256
}

// compareRPM follows rpm-version(7). A version without a release equals every release of it.
func compareRPM(a, b string) int {
	epochA, versionA, releaseA := splitVersion(a)
	epochB, versionB, releaseB := splitVersion(b)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	return cmp.Or(compareNumbers(epochA, epochB), compareRPMPart(versionA, versionB), compareRPMPart(releaseA, releaseB))
}

func compareRPMPart(a, b string) int {
	separator := func(c byte) bool { return !isDigit(c) && !isLetter(c) && c != '~' && c != '^' }
	for {
		_, a = span(a, separator)
		_, b = span(b, separator)
		if order := cmp.Compare(rpmRank(a), rpmRank(b)); order != 0 || a == "" {
			return order
		}
		class, compare := isLetter, strings.Compare
		if isDigit(a[0]) {
			class, compare = isDigit, compareNumbers
		} else if !isLetter(a[0]) {
			a, b = a[1:], b[1:]
			continue
		}
		var x, y string
		x, a = span(a, class)
		y, b = span(b, class)
		if order := compare(x, y); order != 0 {
			return order
		}
	}
}

// rpmRank orders what comes next: a tilde, the end, a caret, letters, digits.
func rpmRank(text string) int {
	switch {
	case text == "":
		return 1
	case text[0] == '~':
		return 0
	case text[0] == '^':
		return 2
	case isLetter(text[0]):
		return 3
	}
	return 4
}
