package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/render"
	"brine/internal/value"
)

// scriptOptions are what cmd.script takes besides its source, as a function and as a state.
type scriptOptions struct {
	Args line `salt:"args" doc:"The script's arguments: a list, or text split as a shell would."`
	options
	Defaults  *value.Dict `salt:"defaults" doc:"Variables for the template."`
	Context   *value.Dict `salt:"context" doc:"Variables for the template, which override defaults."`
	Variables *value.Dict `salt:",kwargs"`
}

type scriptArgs struct {
	Source string `salt:"source,required" doc:"A salt:// or HTTP(S) URL, or a local path."`
	scriptOptions
}

func (m *Module) script(ctx context.Context, call fn.Call, a scriptArgs) (fn.Result, error) {
	o, err := m.runScript(ctx, call, a.Source, a.scriptOptions)
	return a.result(o, o), err
}

func (m *Module) scriptRetcode(ctx context.Context, call fn.Call, a scriptArgs) (fn.Result, error) {
	a.Template = cmp.Or(a.Template, "jinja")
	o, err := m.runScript(ctx, call, a.Source, a.scriptOptions)
	return a.result(o, o.status()), err
}

func (m *Module) runScript(ctx context.Context, call fn.Call, source string, a scriptOptions) (outcome, error) {
	code, err := m.loadScript(ctx, call, source, a)
	if errors.Is(err, fs.ErrNotExist) && code == nil {
		return outcome{Retcode: new(1), CacheError: true}, nil
	} else if err != nil {
		return outcome{}, err
	}
	args := a.Args.words
	if args == nil {
		if args, err = run.Split(a.Args.text); err != nil {
			return outcome{}, err
		}
	}
	var interpreter []string
	if text := string(code); !strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "\x7fELF") {
		interpreter = []string{a.shell()}
	}
	name, _, _ := strings.Cut(source, "?")
	return m.runFile(ctx, call, program{code: code, dir: a.Cwd, suffix: path.Ext(name), interpreter: interpreter, args: args}, a.options)
}

// loadScript returns nil only if the source could not be had.
func (m *Module) loadScript(ctx context.Context, call fn.Call, source string, a scriptOptions) ([]byte, error) {
	local, err := m.files.Fetch(ctx, call, source, fileserver.FetchOptions{Saltenv: a.saltenv(call)})
	if err != nil {
		return nil, err
	}
	code, err := os.ReadFile(local)
	if err != nil || a.Template == "" {
		return code, err
	}
	variables := value.NewDict(0)
	for _, layer := range []*value.Dict{a.Variables, a.Defaults, a.Context} {
		variables.Update(layer)
	}
	text, err := m.renderer.Text(ctx, call, a.Template, render.Request{
		Text: string(code), Path: local, Name: fileserver.Redact(source), Saltenv: a.saltenv(call), Context: variables,
	})
	return []byte(text), err
}

type codeArgs struct {
	Lang string   `salt:"lang,required" doc:"The interpreter, such as python3."`
	Code string   `salt:"code,required"`
	Cwd  string   `salt:"cwd" doc:"The working directory. By default, the user's home."`
	Args []string `salt:"args,last"`
	options
	Ignored *value.Dict `salt:",kwargs"`
}

func (m *Module) execCode(part func(outcome) any) func(context.Context, fn.Call, codeArgs) (fn.Result, error) {
	return func(ctx context.Context, call fn.Call, a codeArgs) (fn.Result, error) {
		a.options.Cwd = a.Cwd // shadowed, to come before args
		o, err := m.runFile(ctx, call, program{code: []byte(a.Code), interpreter: []string{a.Lang}, args: a.Args}, a.options)
		return a.result(o, part(o)), err
	}
}

// program is code that needs a temporary file to run from.
type program struct {
	code              []byte
	dir, suffix       string
	interpreter, args []string
}

func (m *Module) runFile(ctx context.Context, call fn.Call, p program, opts options) (outcome, error) {
	owner := -1
	if opts.Runas != "" {
		account, err := user.Lookup(ctx, opts.Runas)
		if err != nil {
			return outcome{}, fmt.Errorf("User '%s' is not available", opts.Runas)
		}
		owner = account.UID
	}
	file, err := p.write(owner)
	if err != nil {
		return outcome{}, err
	}
	remove := func() { _ = os.Remove(file) } // the program may have removed itself
	argv := append(append(p.interpreter, file), p.args...)
	var o outcome
	if err = m.permit(call, strings.Join(argv, " ")); err == nil {
		o, err = opts.execute(ctx, run.Cmd{Argv: argv, AfterExit: remove}, value.ListFrom(argv))
	}
	if err != nil || !opts.Background {
		remove()
	}
	return o, err
}

// write makes a file that only owner can read and run.
func (p program) write(owner int) (string, error) {
	// A child forked while the file is open would hold it, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp(p.dir, "__salt.tmp.*"+p.suffix)
	if err != nil {
		return "", err
	}
	_, err = file.Write(p.code)
	if err = errors.Join(err, file.Chmod(0o500), file.Chown(owner, -1), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
