package file

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"brine/internal/value"
)

// attrLetters holds chattr's letter for each bit of FS_IOC_GETFLAGS, and a blank for the others.
const attrLetters = "sucSiadA      jtDT e   C     P"

// attrOrder is the order in which lsattr prints them.
const attrOrder = "suSDiadAcjtTeCP"

func attrBit(letter rune) uint32 { return 1 << strings.IndexRune(attrLetters, letter) }

func attrBits(letters string) (bits uint32, err error) {
	for _, letter := range letters {
		if !strings.ContainsRune(attrOrder, letter) {
			return 0, fmt.Errorf("'%c' is not one of the attributes %s", letter, attrOrder)
		}
		bits |= attrBit(letter)
	}
	return bits, nil
}

func attrText(bits uint32) string {
	return strings.Map(func(letter rune) rune {
		if bits&attrBit(letter) == 0 {
			return -1
		}
		return letter
	}, attrOrder)
}

// editAttrs returns a file's flags as they were, after setting them to what edit makes of them.
func editAttrs(path string, edit func(uint32) uint32) (uint32, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, OSError(err, path)
	}
	defer file.Close()
	old, err := unix.IoctlGetUint32(int(file.Fd()), unix.FS_IOC_GETFLAGS)
	if err == nil && edit != nil && edit(old) != old {
		err = unix.IoctlSetPointerInt(int(file.Fd()), unix.FS_IOC_SETFLAGS, int(edit(old)))
	}
	return old, OSError(err, path)
}

// enforceAttrs makes a file's attributes exactly those given, and returns the change or nil.
func enforceAttrs(path string, letters *string, dryRun bool) (*value.Dict, error) {
	if letters == nil {
		return nil, nil
	}
	want, err := attrBits(*letters)
	if err != nil {
		return nil, err
	}
	managed, _ := attrBits(strings.ReplaceAll(attrOrder, "e", "")) // extents cannot be switched off
	wanted := func(old uint32) uint32 { return old&^managed | want }
	edit := wanted
	if dryRun {
		edit = nil
	}
	old, err := editAttrs(path, edit)
	if err != nil {
		return nil, fmt.Errorf("Failed to change attributes to %s: %w", *letters, err)
	}
	if wanted(old) == old {
		return nil, nil
	}
	return value.DictOf("old", attrText(old), "new", *letters), nil
}
