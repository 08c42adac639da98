package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// SystemPath holds the directories of system tools. It is searched after PATH.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Which returns the path of a program, or "" if there is none.
func Which(name string) string { return find(name, os.Getenv("PATH")) }

func find(name, searchPath string) string {
	if strings.Contains(name, "/") {
		path, _ := exec.LookPath(name)
		return path
	}
	for dir := range strings.SplitSeq(searchPath+":"+SystemPath, ":") {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// Operands refuses names that a tool would take for options, or that would add a line to its input.
func Operands(what string, names ...string) error {
	for _, name := range names {
		if name == "" || name[0] == '-' || strings.ContainsAny(name, "\x00\r\n") {
			return fmt.Errorf("%q is not a valid %s", name, what)
		}
	}
	return nil
}

func (c Cmd) prepare(ctx context.Context) (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	env, argv, path := c.environment(), c.Argv, c.Argv[0]
	if !strings.Contains(path, "/") {
		if path = find(path, lastValue(env, "PATH")); path == "" {
			return nil, &exec.Error{Name: argv[0], Err: exec.ErrNotFound}
		}
	}
	if c.Umask != nil {
		// The umask belongs to the whole process, so only the child can set its own.
		argv = append([]string{"sh", "-c", fmt.Sprintf(`umask %04o && exec "$@"`, *c.Umask), "sh", path}, argv[1:]...)
		path = "/bin/sh"
	}
	child := exec.CommandContext(ctx, path)
	child.Args, child.Env, child.Dir = argv, env, c.Dir
	// A session, not only a group: a prompt on /dev/tty then fails instead of stopping the child for ever.
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: c.As.credential()}
	child.Cancel = func() error { return syscall.Kill(-child.Process.Pid, syscall.SIGKILL) }
	child.WaitDelay = linger
	if c.Stdin != "" {
		child.Stdin = strings.NewReader(c.Stdin)
	}
	return child, nil
}

func (c Cmd) environment() []string {
	env := []string{}
	if !c.CleanEnv {
		// A child must not speak to systemd in the daemon's name.
		env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "NOTIFY_SOCKET=") })
	}
	if !c.KeepLocale {
		env = append(env, "LC_ALL=C")
	}
	return append(env, c.Env...)
}

func lastValue(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if text, ok := strings.CutPrefix(entry, name+"="); ok {
			return text
		}
	}
	return ""
}

func (id *Identity) credential() *syscall.Credential {
	// Without privilege even setting one's own groups is refused.
	if id == nil || os.Geteuid() != 0 && id.UID == os.Geteuid() && id.GID == os.Getegid() {
		return nil
	}
	credential := &syscall.Credential{Uid: uint32(id.UID), Gid: uint32(id.GID)}
	for _, gid := range id.Groups {
		credential.Groups = append(credential.Groups, uint32(gid))
	}
	return credential
}

// Getenv is the value that the child would see for a variable.
func (c Cmd) Getenv(name string) string { return lastValue(c.environment(), name) }
