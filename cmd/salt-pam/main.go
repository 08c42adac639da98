// Command salt-pam checks one password for the master. Its argument is the PAM
// service, and its input the name, a NUL and the password. It exits with 0 if
// the user may log in, 1 if not, and 2 if PAM could not be asked.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"brine/internal/host/pam"
)

func main() {
	err := check()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	if _, refused := errors.AsType[pam.Refusal](err); refused {
		os.Exit(1)
	}
	os.Exit(2)
}

func check() error {
	if len(os.Args) != 2 || strings.HasPrefix(os.Args[1], "-") {
		return errors.New("salt-pam is a helper that salt-master runs")
	}
	input, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
	if err != nil {
		return err
	}
	username, password, _ := strings.Cut(string(input), "\x00")
	return pam.Check(os.Args[1], "", username, password)
}
