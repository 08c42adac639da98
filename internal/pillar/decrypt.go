package pillar

import (
	"context"
	"strings"

	"brine/internal/fn"
	"brine/internal/render"
	"brine/internal/value"
)

const pgpHeader = "-----BEGIN PGP MESSAGE-----"

// Decrypt replaces the GPG messages within v, in place where v is a container.
func Decrypt(ctx context.Context, call fn.Call, renderer *render.Renderer, v any) (any, error) {
	switch v := v.(type) {
	case *value.Dict:
		for key, item := range v.All() {
			plain, err := Decrypt(ctx, call, renderer, item)
			if err != nil {
				return nil, err
			}
			v.Set(key, plain)
		}
	case *value.List:
		for i, item := range v.Items() {
			plain, err := Decrypt(ctx, call, renderer, item)
			if err != nil {
				return nil, err
			}
			v.Set(i, plain)
		}
	case string:
		if strings.Contains(v, pgpHeader) {
			// The first line fixes the pipeline, so that the text cannot name one of its own.
			const shebang = "#!gpg\n"
			plain, err := renderer.Data(ctx, call, render.Request{Text: shebang + strings.ReplaceAll(v, `\n`, "\n")})
			if text, ok := plain.(string); ok {
				plain = strings.TrimPrefix(text, shebang)
			}
			return plain, err
		}
	}
	return v, nil
}

// decryptKeys applies decrypt_pillar: a mapping or a list of keys, each with its renderer or without.
func (c *compilation) decryptKeys(pillar *value.Dict) {
	entries := []any{c.cfg.DecryptPillar}
	if list, ok := c.cfg.DecryptPillar.(*value.List); ok {
		entries = list.Items()
	}
	for _, entry := range entries {
		keys, ok := entry.(*value.Dict)
		if !ok && entry != nil {
			keys = value.DictOf(entry, nil)
		}
		for path := range keys.Named() {
			c.decryptKey(pillar, path)
		}
	}
}

func (c *compilation) decryptKey(pillar *value.Dict, path string) {
	keys := strings.Split(path, c.cfg.DecryptPillarDelimiter)
	for len(keys) > 1 {
		pillar, keys = pillar.Dict(keys[0]), keys[1:]
	}
	if len(keys) == 0 || !pillar.Has(keys[0]) {
		return
	}
	plain, err := Decrypt(c.ctx, c.call, c.tree.Renderer, pillar.Get(keys[0]))
	if err != nil {
		c.failf("Failed to decrypt pillar key '%s': %v", path, err)
		return
	}
	pillar.Set(keys[0], plain)
}
