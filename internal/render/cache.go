package render

import (
	"sync"

	"brine/internal/jinja"
)

// cacheBytes bounds the source text of one generation of compiled templates.
const cacheBytes = 1 << 20

// templateCache keeps compiled templates by their text. It holds two
// generations, so that what has not been used through a whole one is dropped.
type templateCache struct {
	mu         sync.Mutex
	young, old map[templateKey]*jinja.Template
	size       int
}

type templateKey struct {
	text   string
	syntax jinja.Syntax
}

func (c *templateCache) compile(text string, syntax jinja.Syntax) (template *jinja.Template, err error) {
	const overhead = 256
	key := templateKey{text, syntax}
	c.mu.Lock()
	template, fresh := c.young[key]
	if !fresh {
		template = c.old[key]
	}
	c.mu.Unlock()
	if template == nil {
		template, err = environment().Compile(text, syntax)
	}
	if fresh || err != nil || len(text) > cacheBytes {
		return template, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || c.size+len(text) > cacheBytes {
		c.young, c.old, c.size = map[templateKey]*jinja.Template{}, c.young, 0
	}
	c.young[key] = template
	c.size += len(text) + overhead
	return template, nil
}
