package render

import (
	"time"

	"brine/internal/jinja"
	"brine/internal/recent"
)

// A generation of compiled templates ends at this much source text, or at this age.
const (
	cacheBytes = 1 << 20
	cacheAge   = 2 * time.Minute
)

// templateCache keeps compiled templates by their text.
type templateCache struct {
	*recent.Map[templateKey, *jinja.Template]
}

func newTemplateCache() templateCache {
	return templateCache{recent.New[templateKey, *jinja.Template](cacheBytes, cacheAge)}
}

type templateKey struct {
	text   string
	syntax jinja.Syntax
}

func (c templateCache) compile(text string, syntax jinja.Syntax) (*jinja.Template, error) {
	const overhead = 256
	key := templateKey{text, syntax}
	if template, ok := c.Get(key); ok {
		return template, nil
	}
	template, err := environment().Compile(text, syntax)
	if err == nil && len(text) <= cacheBytes {
		c.Put(key, template, len(text)+overhead)
	}
	return template, err
}
