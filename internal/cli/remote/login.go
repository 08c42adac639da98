package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"brine/internal/auth"
	"brine/internal/cli"
	"brine/internal/client"
	"brine/internal/host/atomicfile"
)

// AddLoginFlags adds the flags of external authentication, which Open acts on.
func AddLoginFlags(c *cli.Command) {
	c.Flags().StringP("auth", "a", "", "Log in by this `system` of external_auth, such as pam")
	c.Flags().BoolP("make-token", "T", false, "With --auth, keep a token so that later commands need no login")
	c.Flags().String("username", "", "The `name` for --auth; asked for if not given")
	c.Flags().String("password", "", "The `password` for --auth; asked for if not given")
}

// logIn gives the session its credentials: those of the flags, or else a saved token if the user needs one.
func (s *Session) logIn(ctx context.Context, c *cli.Command) error {
	if c.Flags().Lookup("make-token") == nil {
		return nil
	}
	flag := func(name string) string { return c.Flags().Lookup(name).Value.String() }
	given := auth.Credentials{Eauth: flag("auth"), Username: flag("username"), Password: flag("password"), Origin: "local " + s.Master.User}
	keep := flag("make-token") == "true"
	switch {
	case given.Eauth == "" && (keep || given.Username != "" || given.Password != ""):
		return cli.Usagef("--make-token, --username and --password need --auth")
	case given.Eauth == "":
		if errors.Is(unix.Access(client.SocketPath(s.Config.SockDir), unix.W_OK), fs.ErrPermission) {
			s.resume(ctx, given)
		}
		return nil
	case !keep && given.Password == "" && s.resume(ctx, given):
		return nil
	}
	if err := ask(ctx, c, &given); err != nil {
		return err
	}
	if s.Master.Credentials = &given; !keep {
		return nil
	}
	session, err := s.Master.Session(ctx, client.SessionRequest{Act: client.Login})
	if err != nil {
		return err
	}
	s.Master.Credentials = &auth.Credentials{Token: session.Token}
	private := uint32(0o600)
	return atomicfile.Write(s.tokenPath(), []byte(session.Token), atomicfile.Options{Perm: 0o600, Mode: &private})
}

func (s *Session) tokenPath() string {
	if below, inHome := strings.CutPrefix(s.Config.TokenFile, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), below)
	}
	return s.Config.TokenFile
}

// resume uses the saved token if it is good, and of the user that the flags name.
func (s *Session) resume(ctx context.Context, wanted auth.Credentials) bool {
	token, err := os.ReadFile(s.tokenPath())
	if err != nil {
		return false
	}
	master := s.Master
	master.Credentials = &auth.Credentials{Token: strings.TrimSpace(string(token))}
	saved, err := master.Session(ctx, client.SessionRequest{Act: client.Identify})
	if err != nil || saved.Eauth != cmp.Or(wanted.Eauth, saved.Eauth) || saved.Name != cmp.Or(wanted.Username, saved.Name) {
		return false
	}
	s.Master = master
	return true
}

func ask(ctx context.Context, c *cli.Command, given *auth.Credentials) (err error) {
	input := bufio.NewReader(os.Stdin)
	line := func() ([]byte, error) { return input.ReadBytes('\n') }
	if given.Username == "" {
		if given.Username, err = prompt(ctx, c, "username: ", line); err != nil {
			return err
		}
		given.Username = cmp.Or(given.Username, strings.TrimPrefix(userName(), "sudo_"))
	}
	if given.Password != "" {
		return nil
	}
	if state, notTerminal := term.GetState(unix.Stdin); notTerminal == nil {
		line = func() ([]byte, error) { return term.ReadPassword(unix.Stdin) }
		defer c.PrintErrln()
		defer func() { _ = term.Restore(unix.Stdin, state) }() // after Ctrl-C too
	}
	given.Password, err = prompt(ctx, c, "password: ", line)
	return err
}

func prompt(ctx context.Context, c *cli.Command, question string, read func() ([]byte, error)) (string, error) {
	c.PrintErr(question)
	var answer []byte
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil && !errors.Is(err, io.EOF) {
			return "", fmt.Errorf("reading the answer: %w", err)
		}
		return strings.TrimRight(string(answer), "\r\n"), nil
	}
}
