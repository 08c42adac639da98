package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"brine/internal/fn"
	"brine/internal/host/atomicfile"
	"brine/internal/host/run"
	"brine/internal/host/user"
	"brine/internal/state"
	"brine/internal/value"
)

// write brings one file to a given content and permissions.
type write struct {
	m *Module
	writing
	tolerance
	path string
	old  *syscall.Stat_t // nil when there is no file yet
	// content is nil for a file that need only exist. It is sourced unless the SLS holds it.
	content             *content
	sourced             bool
	perms               perms
	dirMode             Mode
	attrs               *string
	follow, newFileDiff bool
	batched             bool

	// planted says that the path is a link whose target must be neither read nor taken after.
	planted bool
	// stale says that the content must be written.
	stale bool
}

func (w *write) unable(call fn.Call, err error) error {
	if mismatch, ok := errors.AsType[*mismatchError](err); ok && w.old == nil {
		return &mismatchError{name: w.path, want: mismatch.want, have: mismatch.have}
	} else if ok {
		return fmt.Errorf("%w. If the 'source_hash' value refers to a remote file with multiple possible matches, then it may be necessary to set 'source_hash_name'.", mismatch)
	}
	if _, ok := errors.AsType[*sourceError](err); ok && call.Test {
		return err
	}
	return fmt.Errorf("Unable to manage file: %w", err)
}

// plan compares the file with what it should be.
func (w *write) plan(call fn.Call) (state.Plan, error) {
	changes, err := w.forecast(call)
	switch {
	case err != nil:
		return state.Plan{}, w.unable(call, err)
	case changes.Len() > 0:
		return state.Plan{
			Comment: "The file " + w.path + " is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.",
			Changes: changes,
			Apply:   func(ctx context.Context) (state.Done, error) { return w.apply(ctx, call, changes.Text("diff")) },
		}, nil
	case call.Test:
		return state.Unchanged("The file %s is in the correct state", w.path), nil
	}
	return state.Unchanged("File %s is in the correct state", w.path), nil
}

func (w *write) forecast(call fn.Call) (*value.Dict, error) {
	if w.old == nil {
		w.stale = true
		if !w.newFileDiff || w.content == nil {
			return value.DictOf("newfile", w.path), nil
		}
		text, err := w.diff(&content{})
		return value.DictOf("diff", text), err
	}
	changes := value.NewDict(0)
	switch {
	case hasType(w.old, syscall.S_IFLNK):
		w.stale = true
		text, err := w.replaceLink()
		if err != nil {
			return nil, err
		}
		changes.Set("diff", cmp.Or(text, "Replace symbolic link with regular file"))
	case !hasType(w.old, syscall.S_IFREG):
		return nil, fmt.Errorf("%s exists and is not a regular file", w.path)
	default:
		same, err := w.content.heldBy(w.m.files, w.path, w.old.Size)
		if w.stale = !same; err == nil && w.stale {
			var text string
			text, err = w.diff(fileContent(w.path))
			changes.Set("diff", text)
		}
		if _, mismatch := errors.AsType[*mismatchError](err); mismatch && call.Test {
			changes.Set("diff", "Checksum differs")
		} else if err != nil {
			return nil, err
		}
	}
	changes.Update(w.perms.compare(w.old))
	if change, err := enforceAttrs(w.path, w.attrs, true); change != nil || err != nil {
		changes.Set("attrs", *w.attrs)
	}
	return changes, nil
}

// replaceLink has the file take after what the link names, and returns the diff from that.
func (w *write) replaceLink() (string, error) {
	target, err := stat(w.path, true)
	if err != nil || w.planted || !hasType(target, syscall.S_IFREG) {
		return "", nil
	}
	w.old, w.perms.mode = target, cmp.Or(w.perms.mode, modeOf(target.Mode))
	if owner := sameOwner(target); w.perms.uid == noID && w.perms.gid == noID {
		w.perms.uid, w.perms.gid = owner.uid, owner.gid
	}
	return w.diff(fileContent(w.path))
}

func (w *write) diff(before *content) (string, error) {
	switch {
	case w.m.opts.ObfuscateTemplates:
		return "<Obfuscated Template>", nil
	case !w.ShowChanges:
		return hiddenDiff, nil
	}
	return describeChange(before, w.content, "", "")
}

// planPermsOnly is for a file whose content is not to be touched.
func (w *write) planPermsOnly(call fn.Call) (state.Plan, error) {
	if hasType(w.old, syscall.S_IFLNK) {
		w.attrs = nil // a link has none, and its target is not to be followed
	}
	changes := value.NewDict(0)
	changes.Update(w.perms.compare(w.old))
	if change, err := enforceAttrs(w.path, w.attrs, true); err != nil {
		return state.Plan{}, err
	} else if change != nil {
		changes.Set("attrs", change)
	}
	plan := state.Plan{Comment: "File " + w.path + " not updated", Changes: changes}
	if changes.Has("mode") {
		plan.Comment = fmt.Sprintf("File %s will be updated with permissions %s from its current state of %s", w.path, w.perms.mode, modeOf(w.old.Mode))
	}
	if changes.Len() > 0 {
		plan.Apply = func(context.Context) (state.Done, error) {
			done := state.Done{Changes: value.NewDict(0)}
			return done, w.enforce(done.Changes)
		}
	} else if !call.Test {
		plan.Comment = "File " + w.path + " exists with proper permissions. No changes made."
	}
	return plan, nil
}

func (w *write) enforce(changes *value.Dict) error {
	if !w.stale {
		changed, err := w.perms.enforce(w.path, w.follow)
		if changes.Update(changed); err != nil {
			return err
		}
	}
	change, err := enforceAttrs(w.path, w.attrs, false)
	if change != nil {
		changes.Set("attrs", change)
	}
	return err
}

func (w *write) apply(ctx context.Context, call fn.Call, diff string) (state.Done, error) {
	done := state.Done{Comment: "File " + w.path + " updated", Changes: value.NewDict(2)}
	if w.stale && w.sourced && w.content.locate != nil {
		if _, err := w.content.locate(); err != nil {
			return state.Done{}, w.unable(call, err)
		}
	}
	if err := w.runCheck(ctx); err != nil {
		return state.Done{}, err
	}
	if w.cosmetic() {
		done.Extra = value.DictOf("skip_req", true)
	}
	if w.content == nil {
		done.Comment, w.content = "Empty file", &content{}
		done.Changes.Set("new", "file "+w.path+" created")
	} else if w.stale {
		done.Changes.Set("diff", cmp.Or(diff, "New file"))
	}
	if w.stale {
		changed, err := w.replace()
		if err != nil {
			return state.Done{}, err
		}
		done.Changes.Update(changed)
	}
	return done, w.enforce(done.Changes)
}

// replace writes the content, with its final owner and mode, and returns the changes to those.
func (w *write) replace() (*value.Dict, error) {
	if dir := dirname(w.path); w.old == nil && !IsDir(dir) {
		if !w.Makedirs {
			return nil, errors.New("Parent directory not present")
		}
		if err := w.perms.with(cmp.Or(w.dirMode, w.perms.mode.forDirs())).mkdirs(dir); err != nil {
			return nil, fmt.Errorf("Unable to manage file: %w", err)
		}
	}
	if backup := cmp.Or(w.Backup, w.m.opts.BackupMode); w.old != nil && (backup == "minion" || backup == "both") && !w.planted && IsFile(w.path) {
		if err := w.m.backUp(w.path); err != nil {
			return nil, fmt.Errorf("Failed to commit change: %w", err)
		}
	}
	opts := w.perms.options()
	opts.NoFollow, opts.NoSync = !w.follow, w.old == nil && w.batched
	first, err := put(w.path, w.content, opts)
	if err != nil {
		return nil, fmt.Errorf("Failed to commit change: %w", OSError(err, w.path))
	}
	if w.old != nil && hasType(w.old, syscall.S_IFREG) {
		return w.perms.compare(w.old), nil
	}
	// Salt creates a file with mode 0600 and reports the changes from that.
	if w.sourced && !w.perms.mode.set {
		w.perms.mode = modeOf(first.Mode)
	}
	first.Mode = syscall.S_IFREG | 0o600
	return w.perms.compare(first), nil
}

func (p perms) options() (opts atomicfile.Options) {
	if p.uid != noID {
		opts.UID = &p.uid
	}
	if p.gid != noID {
		opts.GID = &p.gid
	}
	if p.mode.set {
		opts.Mode = &p.mode.bits
	}
	return opts
}

// put replaces a file, and returns the owner and mode with which the new one began.
func put(path string, c *content, opts atomicfile.Options) (*syscall.Stat_t, error) {
	reader, _, err := c.open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	pending, err := atomicfile.Create(path, opts)
	if err != nil {
		return nil, err
	}
	defer pending.Discard()
	first, err := pending.Stat()
	if err != nil {
		return nil, err
	}
	if err := pending.Fill(reader); err != nil {
		return nil, err
	}
	return statOf(first), pending.Commit()
}

// runCheck shows check_cmd a copy of the new file that only its owner can read, or else only the user of runas.
func (w *write) runCheck(ctx context.Context) error {
	commands := slices.DeleteFunc(slices.Clone(w.CheckCmd), func(command string) bool { return strings.TrimSpace(command) == "" })
	if len(commands) == 0 {
		return nil
	}
	temp, err := os.CreateTemp(w.TmpDir, "__salt.tmp.*"+w.TmpExt)
	if err != nil {
		return fmt.Errorf("Unable to check_cmd file: %w", err)
	}
	defer os.Remove(temp.Name())
	opts := w.perms.with(modeOf(0o600 | w.perms.mode.bits&0o100)).options()
	if w.Runas != "" {
		checker, _ := user.Lookup(ctx, w.Runas) // user.As reports one that does not exist
		opts.UID = &checker.UID
	}
	opts.NoSync = true
	_, err = put(temp.Name(), cmp.Or(w.content, &content{}), opts)
	if err = cmp.Or(temp.Close(), err); err != nil {
		return fmt.Errorf("Unable to check_cmd file: %w", err)
	}
	for _, command := range commands {
		argv, err := run.Split(command)
		if err != nil {
			return fmt.Errorf("Unable to check_cmd file: %w", err)
		}
		cmd, err := user.As(ctx, w.Runas, run.Cmd{Argv: append(argv, temp.Name())})
		if err != nil {
			return fmt.Errorf("Unable to check_cmd file: %w", err)
		}
		result, err := cmd.Run(ctx)
		if err != nil {
			return fmt.Errorf("check_cmd execution failed\n%w", err)
		}
		if result.Code != 0 {
			said := []string{"check_cmd execution failed", trimOutput(result.Stdout), trimOutput(result.Stderr)}
			return errors.New(strings.Join(slices.DeleteFunc(said, func(text string) bool { return text == "" }), "\n"))
		}
	}
	return nil
}

func trimOutput(text string) string { return strings.TrimRight(text, " \t\r\n") }
