package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/host/run"
	"brine/internal/mod/file"
	"brine/internal/state"
	"brine/internal/value"
)

type extractedArgs struct {
	Name string `salt:"name,required" doc:"The directory to extract into."`
	file.Source
	file.Ownership
	HashUpdate   bool   `salt:"source_hash_update" doc:"Extract again when the archive has changed."`
	SkipList     bool   `salt:"skip_files_list_verify" doc:"Do nothing if an archive of this source_hash was extracted here."`
	Password     string `salt:"password" doc:"The password of a ZIP file."`
	Options      string `salt:"options" doc:"Options of tar or unzip, which then does the work."`
	ListOptions  string `salt:"list_options" doc:"A command that writes the tar file to standard output, such as zstd -dc."`
	Force        bool   `salt:"force" doc:"Remove paths of the wrong type."`
	Overwrite    bool   `salt:"overwrite" doc:"Always extract."`
	Clean        bool   `salt:"clean" doc:"First remove the archive's top-level paths."`
	CleanParent  bool   `salt:"clean_parent" doc:"First remove the whole directory."`
	IfMissing    string `salt:"if_missing" doc:"Do nothing if this path exists."`
	Trim         trim   `salt:"trim_output" doc:"How many files to list; True is 100."`
	UseUnzip     bool   `salt:"use_cmd_unzip" doc:"Have unzip do the work."`
	ExtractPerms bool   `salt:"extract_perms" default:"True" doc:"Keep the modes in a ZIP file."`
	Toplevel     bool   `salt:"enforce_toplevel" default:"True" doc:"Refuse an archive with more than one directory at its top."`
	OwnershipOn  string `salt:"enforce_ownership_on" doc:"The path that user and group apply to."`
	Format       string `salt:"archive_format" doc:"tar or zip; by default the source's ending tells."`
	KeepSource   bool   `salt:"keep_source,alias=keep" default:"True" doc:"Keep the archive in the minion's cache."`
	file.Signed
}

// extraction is one archive.extracted at work.
type extraction struct {
	extractedArgs
	m       *Module
	call    fn.Call
	shown   string
	archive source
	sum     fileserver.Sum
	listing listing
	// why explains that an extraction is needed; misplaced are paths of the wrong type.
	needed    bool
	why       string
	misplaced []string
}

func (a *extractedArgs) check() error {
	a.Name = strings.TrimRight(a.Name, "/") + "/"
	switch rel, _ := filepath.Rel(a.Name, a.OwnershipOn); {
	case a.SkipList && a.SkipVerify:
		return errors.New(`Only one of "skip_files_list_verify" and "skip_verify" can be set to True`)
	case file.IsFile(filepath.Clean(a.Name)):
		return fmt.Errorf("%s exists and is not a directory", strings.TrimRight(a.Name, "/"))
	case a.IfMissing != "" && !filepath.IsAbs(a.IfMissing):
		return errors.New("Value for 'if_missing' is not an absolute path")
	case a.OwnershipOn != "" && !filepath.IsAbs(a.OwnershipOn):
		return errors.New("Value for 'enforce_ownership_on' is not an absolute path")
	case a.OwnershipOn != "" && !filepath.IsLocal(rel):
		return fmt.Errorf("Value for 'enforce_ownership_on' must be within %s", a.Name)
	case a.Clean && a.CleanParent:
		return errors.New("Only one of 'clean' and 'clean_parent' can be set to True")
	case a.CleanParent && filepath.Clean(a.Name) == "/":
		return errors.New(`Refusing to remove "/"`)
	}
	return nil
}

func (m *Module) extracted(ctx context.Context, call fn.Call, a extractedArgs) (plan state.Plan, err error) {
	if !filepath.IsAbs(a.Name) {
		return plan, fmt.Errorf("%s is not an absolute path", a.Name)
	}
	if err := cmp.Or(a.check(), file.CheckLinks(ctx, a.Name), file.CheckLinks(ctx, filepath.Dir(a.OwnershipOn))); err != nil {
		return plan, err
	}
	if a.IfMissing != "" && file.Exists(a.IfMissing) {
		return state.Unchanged("Path %s exists", a.IfMissing), nil
	}
	x := &extraction{extractedArgs: a, m: m, call: call}
	if err := x.identify(ctx); err != nil {
		return plan, err
	}
	if x.SkipList && x.sum.Hex != "" && x.lastSum() == x.sum.Hex {
		return state.Unchanged("Archive %s existing source sum is the same as the expected one and skip_files_list_verify argument was set to True. Extraction is not needed", x.shown), nil
	}
	if x.archive.path == "" && call.Test {
		return state.Plan{Comment: "Archive " + x.shown + " would be cached (if necessary) and checked to discover if extraction is needed", Undecided: true}, nil
	}
	if err := x.inspect(ctx); err != nil {
		return plan, err
	}
	if !call.Test {
		return state.Plan{Apply: x.apply}, nil
	}
	if x.needed {
		if x.Clean {
			x.why = ", after cleaning destination path(s)" + x.why
		}
		return state.Plan{Comment: "Archive " + x.shown + " would be extracted to " + x.Name + x.why, Apply: x.apply}, nil
	}
	plan = state.Plan{Comment: allPresent, Changes: value.NewDict(0)}
	if err := x.own(ctx, plan.Changes); plan.Changes.Len() > 0 && err == nil {
		plan.Comment, plan.Apply = allPresent+". Ownership would be updated on one or more files/directories.", x.apply
	}
	return plan, nil
}

const allPresent = "All files in archive are already present"

// identify works out the source, its format and its hash.
func (x *extraction) identify(ctx context.Context) (err error) {
	if err := x.Check(ctx); err != nil {
		return err
	}
	if x.Source, err = x.m.files.Pick(ctx, x.call, x.Source); err != nil {
		return err
	}
	x.shown, x.archive = fileserver.Redact(x.URL()), source{format: strings.ToLower(cmp.Or(x.Format, guessFormat(x.URL()))), password: x.Password, decompressor: x.ListOptions}
	path, local := fileserver.LocalPath(x.URL())
	if local {
		x.archive.path = file.RealPath(path)
		x.shown = x.archive.path
	}
	switch {
	case local && !file.IsFile(x.shown):
		return fmt.Errorf("Source file '%s' does not exist", x.shown)
	case x.archive.format == "":
		return errors.New("Could not guess archive_format from the value of the 'source' argument. Please set this archive_format to one of the following: tar, rar, zip")
	case x.archive.format == "rar":
		return errors.New("Brine does not support rar archives")
	case x.archive.format != "tar" && x.archive.format != "zip":
		return fmt.Errorf("Invalid archive_format '%s'. Either set it to a supported value (tar, rar, zip) or remove this argument and the archive format will be guessed based on file extension.", x.archive.format)
	case x.Password != "" && x.archive.format != "zip":
		return errors.New("The 'password' argument is only supported for zip archives")
	case x.Hash != "" && !x.SkipVerify:
		x.sum, err = x.m.files.SourceSum(ctx, x.call, "", x.Source)
	}
	return err
}

// record is where the hash of the archive last extracted to this directory is kept.
func (x *extraction) record() string {
	return filepath.Join(x.m.client.Options().CacheDir, "archive_hash", fmt.Sprintf("v1-%x", sha256.Sum256([]byte(x.Name+"\x00"+x.shown))))
}

func (x *extraction) lastSum() string {
	text, _ := file.ReadText(x.record()) // empty before the first extraction
	return text
}

func (x *extraction) stripped() int {
	_, rest, _ := strings.Cut(x.Options, "--strip")
	words := strings.Fields(strings.NewReplacer("-components", "", "=", " ", `"`, "", "'", "").Replace(rest) + " 0")
	count, _ := strconv.Atoi(words[0]) // tar refuses anything but a number
	return max(count, 0)
}

func (x *extraction) inspect(ctx context.Context) (err error) {
	if x.archive.path == "" {
		if x.archive.path, err = x.m.files.Cache(ctx, x.call, x.Source, x.sum); err != nil {
			return err
		}
	}
	if x.listing, err = x.archive.list(ctx, x.stripped()); errors.Is(err, errNeedsPassword) {
		return fmt.Errorf("Archive %s is password-protected, but no password was specified. Please set the 'password' argument.", x.shown)
	} else if err != nil {
		return err
	}
	if x.Toplevel && (len(x.listing.TopDirs) > 1 || len(x.listing.TopFiles) > 0) {
		return fmt.Errorf("Archive does not have a single top-level directory. To allow this archive to be extracted, set 'enforce_toplevel' to False. "+
			"To avoid a '%s-bomb' it may also be advisable to set a top-level directory by adding it to the 'name' value (for example, "+
			"setting 'name' to %ssome_dir instead of %[2]s).", x.archive.format, x.Name)
	}
	x.compare()
	if len(x.misplaced) > 0 && !x.Force && !x.Clean && !x.CleanParent {
		return fmt.Errorf("The below paths (relative to %s) exist, but are the incorrect type (file instead of directory, symlink instead of file, etc.). "+
			"To proceed with extraction, set 'force' to True. Note that this will remove these paths before extracting.\n\n- %s", x.Name, strings.Join(x.misplaced, "\n- "))
	}
	if !x.needed {
		return nil
	}
	if x.sum.Hex != "" {
		if have, err := x.m.client.Hash(x.archive.path, x.sum.Type); err != nil || have != x.sum {
			return fmt.Errorf("%s does not match the desired source_hash %s", x.shown, x.sum.Hex)
		}
	}
	return x.listing.confine(x.Name)
}

func (x *extraction) compare() {
	for i, paths := range [][]string{x.listing.Dirs, x.listing.Files, x.listing.Links} {
		for _, path := range paths {
			if info, err := os.Lstat(filepath.Join(x.Name, path)); err != nil {
				x.why = ", due to absence of one or more files/dirs"
			} else if filepath.Clean(path) != "." && info.Mode()&(fs.ModeDir|fs.ModeSymlink) != []fs.FileMode{fs.ModeDir, 0, fs.ModeSymlink}[i] {
				x.misplaced = append(x.misplaced, path)
			}
		}
	}
	x.needed = x.Overwrite || x.why != "" || len(x.misplaced) > 0
	if !x.needed && x.HashUpdate && x.sum.Hex != "" && cmp.Or(x.lastSum(), x.sum.Hex) != x.sum.Hex {
		x.needed, x.why = true, ", due to source_hash update"
	}
}

func (x *extraction) apply(ctx context.Context) (state.Done, error) {
	done := state.Done{Comment: allPresent, Changes: value.NewDict(0)}
	if x.needed {
		if err := x.extract(ctx, done.Changes); err != nil {
			return done, err
		}
		if done.Comment = x.shown + " extracted to " + x.Name + x.why; x.Trim > 0 {
			done.Comment += fmt.Sprintf(". Output was trimmed to %d number of lines", x.Trim)
		}
	}
	if !x.KeepSource {
		x.m.client.Evict(x.URL(), x.call.Saltenv)
	}
	if x.sum.Hex != "" && (x.needed || x.lastSum() == "") {
		if err := x.m.client.Store(x.record(), strings.NewReader(x.sum.Hex)); err != nil {
			return done, err
		}
	}
	return done, x.own(ctx, done.Changes)
}

func (x *extraction) clear(changes *value.Dict) error {
	if x.CleanParent && file.Exists(x.Name) {
		changes.Set("removed", "Directory "+x.Name+" was removed prior to the extraction")
		return os.RemoveAll(filepath.Clean(x.Name))
	}
	doomed, removed := x.misplaced, value.NewList(0)
	if x.Clean {
		doomed = x.listing.tops()
	}
	for _, path := range doomed {
		if _, err := os.Lstat(filepath.Join(x.Name, path)); err != nil {
			continue
		}
		if err := os.RemoveAll(filepath.Join(x.Name, path)); err != nil {
			return err
		}
		removed.Append(x.Name + path)
		changes.Set("removed", removed)
	}
	return nil
}

func (x *extraction) extract(ctx context.Context, changes *value.Dict) (err error) {
	if err := x.clear(changes); err != nil {
		return err
	}
	if !file.IsDir(x.Name) {
		if err := (file.Ownership{User: x.User}).Mkdirs(ctx, x.Name); err != nil {
			return err
		}
		changes.Set("directories_created", value.ListOf(x.Name))
	}
	var names []string
	if (x.Options != "" || x.UseUnzip && x.archive.format == "zip") && x.Password == "" {
		names, err = x.runTool(ctx)
	} else {
		names, err = x.archive.unpack(ctx, x.Name, x.ExtractPerms || x.archive.format == "tar", nil)
	}
	if err == nil && len(names) == 0 && x.Options == "" {
		err = fmt.Errorf("No files were extracted from %s", x.shown)
	}
	if err == nil {
		changes.Set("extracted_files", value.ListFrom(x.Trim.apply(names, x.archive.format == "zip")))
	}
	return err
}

func (x *extraction) runTool(ctx context.Context) ([]string, error) {
	options, err := run.Split(x.Options)
	if err != nil {
		return nil, err
	}
	argv := slices.Concat([]string{"unzip"}, options, []string{x.archive.path, "-d", x.Name})
	if x.archive.format == "tar" {
		letters := "xv"
		if len(options) > 0 && !strings.HasPrefix(options[0], "-") {
			letters, options = letters+strings.NewReplacer("x", "", "f", "", "v", "").Replace(options[0]), options[1:]
		}
		options = slices.DeleteFunc(options, func(option string) bool { return option == "-v" || option == "--verbose" })
		argv = slices.Concat([]string{"tar", letters}, options, []string{"-f", x.archive.path})
	}
	return toolLines(ctx, "", run.Cmd{Argv: argv, Dir: x.Name})
}

func (x *extraction) own(ctx context.Context, changes *value.Dict) error {
	if !x.User.Given() && !x.Group.Given() {
		return nil
	}
	paths := []string{x.OwnershipOn}
	if x.OwnershipOn == "" {
		paths = slices.Concat(x.listing.TopDirs, x.listing.TopFiles, x.listing.TopLinks)
		for i, path := range paths {
			paths[i] = filepath.Join(x.Name, path)
		}
	}
	for _, path := range paths {
		changed, err := x.Own(ctx, path, x.call.Test)
		if changed {
			changes.Set("updated ownership", true)
		}
		if err != nil {
			return fmt.Errorf("While trying to enforce user/group ownership: %w", err)
		}
	}
	return nil
}
