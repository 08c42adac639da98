// Package file is Salt's file module: the states that manage files and the functions behind them.
package file

import (
	"context"
	"log/slog"
	"syscall"

	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/state"
)

// Options are the settings of file states.
type Options struct {
	// BackupMode is the default of the backup argument.
	BackupMode string
	// ObfuscateTemplates hides the diffs of managed files.
	ObfuscateTemplates bool
}

// Module holds the file functions and states.
type Module struct {
	files    *fileserver.Client
	renderer *render.Renderer
	log      *slog.Logger
	opts     Options
}

// New returns the module.
func New(files *fileserver.Client, renderer *render.Renderer, log *slog.Logger, opts Options) *Module {
	return &Module{files: files, renderer: renderer, log: log, opts: opts}
}

// States declares the file states.
func (m *Module) States() []state.Func {
	return []state.Func{
		state.Def("file.managed", "Keep a file's content, owner and mode.", m.managed),
		state.Def("file.directory", "Keep a directory, its owner and mode, and optionally what is in it.", m.directory),
		state.Def("file.recurse", "Keep a copy of a directory of the file server.", m.recurse),
		state.Def("file.absent", "Keep a file, link or directory from existing.", absent),
		state.Def("file.symlink", "Keep a symbolic link.", symlink),
		state.Def("file.hardlink", "Keep a hard link.", hardlink),
		state.Def("file.exists", "Fail unless a path exists.", existsState),
		state.Def("file.missing", "Fail if a path exists.", missing),
		state.Def("file.touch", "Create an empty file, or set a file's times.", touchState).Strict(),
		state.Def("file.copy", "Copy a file or directory on this machine, once.", m.copyState),
		state.Def("file.rename", "Move a file or directory, once.", renameState),
		state.Def("file.tidied", "Remove old or large files from a directory.", tidied),
		state.Def("file.append", "Keep text in a file, adding it at the end.", m.appendState).Strict(),
		state.Def("file.prepend", "Keep text in a file, adding it at the start.", m.prependState).Strict(),
		state.Def("file.replace", "Replace the matches of a regular expression in a file.", replaceState).Strict(),
		state.Def("file.line", "Ensure, insert, replace or delete one line.", lineState).Strict(),
		state.Def("file.blockreplace", "Keep the text between two markers.", m.blockState).Strict(),
		state.Def("file.keyvalue", "Keep the values of keys in a file of one key a line.", keyvalue).Strict(),
		state.Def("file.comment", "Keep matching lines commented.", commentState).Strict(),
		state.Def("file.uncomment", "Keep matching lines uncommented.", uncommentState).Strict(),
		state.Def("file.accumulated", "Gather text for a later file.managed or file.blockreplace.", accumulated),
		state.Def("file.serialize", "Keep data in a file, as YAML, JSON or another format.", m.serialize),
		state.Def("file.decode", "Keep a file whose content is given in base64.", decode),
		state.Def("file.patch", "Keep a patch applied.", m.patchState),
		state.Def("file.cached", "Keep a file in the minion's cache.", m.cached),
		state.Def("file.not_cached", "Keep a file out of the minion's cache.", m.notCached),
	}
}

// Funcs declares the file functions.
func (m *Module) Funcs() []fn.Func {
	return []fn.Func{
		fn.Def("file.basename", "The last part of a path.", ofPath(basename)),
		fn.Def("file.dirname", "A path without its last part.", ofPath(dirname)),
		fn.Def("file.normpath", "A path without redundant parts.", ofPath(normpath)),
		fn.Def("file.join", "Join the parts of a path.", joinPaths),
		fn.Def("file.file_exists", "Whether a path is a regular file.", ofFile(IsFile)),
		fn.Def("file.directory_exists", "Whether a path is a directory.", ofFile(IsDir)),
		fn.Def("file.is_link", "Whether a path is a symbolic link.", ofFile(isLink)),
		fn.Def("file.is_hardlink", "Whether a file has several names.", ofFile(isHardlink)),
		fn.Def("file.path_exists_glob", "Whether anything matches a glob.", ofFile(func(glob string) bool { return Glob(glob) != nil })),
		fn.Def("file.access", "Whether a path can be read, written or executed.", access),
		fn.Def("file.stats", "A file's owner, mode, size, times and type.", stats),
		fn.Def("file.lstat", "What lstat says of a path.", lstat),
		fn.Def("file.statvfs", "What statvfs says of a file system.", statvfs),
		fn.Def("file.diskusage", "The bytes in a file or below a directory.", ofFile(diskusage)),
		fn.Def("file.lsattr", "A file's chattr attributes.", lsattr),
		fn.Def("file.get_mode", "A file's mode.", ofStat(func(_ context.Context, st *syscall.Stat_t) any { return modeOf(st.Mode).String() })),
		fn.Def("file.get_uid", "The number of a file's owner.", ofStat(func(_ context.Context, st *syscall.Stat_t) any { return int64(st.Uid) })),
		fn.Def("file.get_gid", "The number of a file's group.", ofStat(func(_ context.Context, st *syscall.Stat_t) any { return int64(st.Gid) })),
		fn.Def("file.get_user", "A file's owner.", ofStat(func(ctx context.Context, st *syscall.Stat_t) any { return userOf(ctx, st.Uid).given })),
		fn.Def("file.get_group", "A file's group.", ofStat(func(ctx context.Context, st *syscall.Stat_t) any { return groupOf(ctx, st.Gid).given })),
		fn.Def("file.user_to_uid", "A user's number, or an empty text.", userToUID),
		fn.Def("file.group_to_gid", "A group's number, or an empty text.", groupToGID),
		fn.Def("file.uid_to_user", "The name of a user's number.", uidToUser),
		fn.Def("file.gid_to_group", "The name of a group's number.", gidToGroup),
		fn.Def("file.read", "A file's content.", read),
		fn.Def("file.seek_read", "A part of a file.", seekRead),
		fn.Def("file.readlink", "What a symbolic link names.", readlink),
		fn.Def("file.readdir", "The names in a directory.", readdir),
		fn.Def("file.find", "List or delete the files that meet criteria.", find),
		fn.Def("file.grep", "Run grep.", grep),
		fn.Def("file.search", "Whether a regular expression matches a file.", searchFile),
		fn.Def("file.contains", "Whether a file holds a text.", contains),
		fn.Def("file.contains_regex", "Whether a regular expression matches a line of a file.", containsRegex),
		fn.Def("file.contains_glob", "Whether a glob matches a file's content.", containsGlob),
		fn.Def("file.get_hash", "A file's hash.", getHash),
		fn.Def("file.get_sum", "A file's hash, or File not found.", getSum),
		fn.Def("file.check_hash", "Whether a file has a hash.", checkHash),
		fn.Def("file.get_source_sum", "The hash that a source_hash stands for.", m.getSourceSum),
		fn.Def("file.get_diff", "The difference between two files or sources.", m.getDiff),
		fn.Def("file.write", "Replace a file with lines.", writeFile),
		fn.Def("file.append", "Add lines at the end of a file.", appendFile),
		fn.Def("file.prepend", "Add lines at the start of a file.", prependFile),
		fn.Def("file.replace", "Replace the matches of a regular expression in a file.", replace),
		fn.Def("file.line", "Ensure, insert, replace or delete one line.", line),
		fn.Def("file.blockreplace", "Replace the text between two markers.", blockreplace),
		fn.Def("file.comment", "Comment the lines that match.", commenter(true)),
		fn.Def("file.uncomment", "Uncomment the lines that match.", commenter(false)),
		fn.Def("file.comment_line", "Comment or uncomment the lines that match.", commentLine),
		fn.Def("file.patch", "Run patch.", patch),
		fn.Def("file.seek_write", "Overwrite a part of a file.", seekWrite),
		fn.Def("file.truncate", "Cut or extend a file to a length.", truncate),
		fn.Def("file.touch", "Create an empty file, or set a file's times.", touchFile),
		fn.Def("file.set_mode", "Set a file's mode.", setMode),
		fn.Def("file.chown", "Set a file's owner and group.", chowner(true)),
		fn.Def("file.lchown", "Set the owner and group of a link itself.", chowner(false)),
		fn.Def("file.chgrp", "Set a file's group.", chgrp),
		fn.Def("file.chattr", "Add or remove chattr attributes.", chattr),
		fn.Def("file.mkdir", "Create a directory and its parents.", mkdir),
		fn.Def("file.makedirs", "Create the directories that lead to a path.", makedirs),
		fn.Def("file.makedirs_perms", "Create a directory and its parents, by default with mode 0755.", makedirsPerms),
		fn.Def("file.remove", "Remove a file, a link or a whole directory.", removeFile),
		fn.Def("file.rmdir", "Remove an empty directory.", rmdir),
		fn.Def("file.link", "Create a hard link.", link),
		fn.Def("file.symlink", "Create a symbolic link.", makeSymlink),
		fn.Def("file.rename", "Rename a file or directory.", rename),
		fn.Def("file.move", "Move a file or directory, also between file systems.", move),
		fn.Def("file.copy", "Copy a file or directory.", copyFile),
		fn.Def("file.list_backups", "List a file's backups, newest first.", m.listBackups),
		fn.Def("file.restore_backup", "Put a backup in place of a file.", m.restoreBackup),
		fn.Def("file.delete_backup", "Delete one of a file's backups.", m.deleteBackup),
	}
}
