package render

import (
	"context"
	"slices"

	"brine/internal/fn"
	"brine/internal/jinja"
)

// Use is a name at a line of the file.
type Use = jinja.Use

// Report is what can be told of a file without running it. Its imports are not followed.
type Report struct {
	// Functions are the execution functions that it calls by a literal name.
	Functions []Use
	// Unquoted are the lines that print text of Request.Untrusted without the quote filter.
	Unquoted []int
}

// Check reads a file without running it. An unsupported renderer, a syntax
// error, and an unknown filter or test are errors, which may come with a report.
func (r *Renderer) Check(req Request) (Report, error) {
	var report Report
	j := r.newJob(context.Background(), fn.Call{Opts: r.opts.Opts}, req)
	stages, err := j.stages()
	if err != nil || !slices.Contains(stages, "jinja") {
		return report, err
	}
	if err := j.compileMain(j.req.Text); err != nil {
		return report, err
	}
	for _, use := range j.main.Calls("salt") {
		use.Line = j.placeOf(jinja.Place{Line: use.Line}).Line
		report.Functions = append(report.Functions, use)
	}
	for _, line := range j.main.Exposed(req.Untrusted, []string{"quote", "int", "float", "length", "count", "to_bool", "base64_encode", "md5", "sha256"}) {
		report.Unquoted = append(report.Unquoted, j.placeOf(jinja.Place{Line: line}).Line)
	}
	if err := j.main.Unknown(); err != nil {
		return report, j.jinjaError(err)
	}
	return report, nil
}
