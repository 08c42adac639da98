package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/value"
)

// inlineContent is the text that contents, contents_pillar or contents_grains give, or nil.
func (m *Module) inlineContent(ctx context.Context, call fn.Call, a managedArgs) (*content, error) {
	given, origin, err := a.lookUp(call)
	switch {
	case origin != "" && value.Truth(a.From):
		return nil, errors.New("'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'")
	case origin != "" && a.Mode.keep:
		return nil, errors.New("Mode preservation cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'")
	case err != nil || given == nil:
		return nil, err
	case !a.AllowEmpty && !value.Truth(given):
		return nil, fmt.Errorf("%s value would result in empty contents. Set allow_empty to True to allow the managed file to be empty.", origin)
	}
	if data, ok := given.(value.Bytes); ok && TextOrBytes(string(data)) == data {
		if a.Engine != "" {
			return nil, errors.New("Contents specified by contents/contents_pillar/contents_grains appears to be binary data, and as will not be able to be treated as a Jinja template.")
		}
		return &content{text: string(data)}, nil
	}
	text, err := a.normalize(texts(given))
	if err == nil && a.Engine != "" {
		text, err = m.Render(ctx, call, a.Engine, render.Request{Text: text, Context: a.variables(value.NewDict(0))})
	}
	if err != nil {
		return nil, err
	}
	return a.encode(text)
}

func (w writing) encode(text string) (*content, error) {
	encoded, err := w.Encoding.Encode(text, w.EncodingErrors)
	if err != nil {
		return nil, fmt.Errorf("Unable to manage file: %w", err)
	}
	return &content{text: encoded}, nil
}

// lookUp returns the contents, and the argument that gave them.
func (c inlineContents) lookUp(call fn.Call) (contents any, origin string, err error) {
	count := 0
	if c.Contents != nil {
		contents, origin, count = c.Contents, "'contents'", count+1
	}
	if c.Grains != nil {
		contents, err = c.traverse(call.Grains, "Grain", c.Grains)
		origin, count = "contents_grains "+value.Str(c.Grains), count+1
	}
	if c.Pillar != nil {
		contents, err = c.traverse(call.Pillar, "Pillar", c.Pillar)
		origin, count = "contents_pillar "+value.Str(c.Pillar), count+1
	}
	if count > 1 {
		err = errors.New("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted")
	}
	return contents, origin, err
}

func (c inlineContents) traverse(data *value.Dict, noun string, keys any) (found any, err error) {
	var parts []string
	for _, key := range texts(keys) {
		var ok bool
		if found, ok = value.Traverse(data, key, c.Delimiter); !ok {
			return nil, fmt.Errorf("%s %s does not exist", noun, key)
		}
		parts = append(parts, value.Str(found))
	}
	if _, several := keys.(*value.List); several {
		return strings.Join(parts, "\n"), nil
	}
	return found, nil
}

func (c inlineContents) normalize(parts []string) (string, error) {
	if len(parts) == 0 {
		return "", errors.New("Contents specified by contents/contents_pillar/contents_grains is not a string or list of strings, and is not binary data. SLS is likely malformed.")
	}
	var lines []string
	for _, part := range parts {
		lines = append(lines, splitLines(part)...)
	}
	if !c.Newline {
		return strings.TrimRight(terminated(lines), "\n"), nil
	}
	return terminated(lines), nil
}
