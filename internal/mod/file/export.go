package file

// Diff is Python's unified_diff of two lists of lines, without file names.
func Diff(before, after []string) string { return diff(before, after) }
