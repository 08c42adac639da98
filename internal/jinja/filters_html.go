package jinja

import (
	"html"
	"net/url"
	"strings"

	"brine/internal/value"
)

func htmlFilters() Library {
	l := Library{}
	l.Add("escape(s)", 0, func(c *Call) any { return html.EscapeString(c.Text(0)) }, "e", "forceescape")
	l.Add("striptags(value)", 0, func(c *Call) any {
		return html.UnescapeString(strings.Join(strings.Fields(without(without(c.Text(0), "<!--", "-->"), "<", ">")), " "))
	})
	l.Add("urlize(value, trim_url_limit=None, nofollow=False, target=None)", 0, urlize)
	l.Add("urlencode(value)", 0, urlEncode)
	l.Add("xmlattr(d, autospace=True)", 0, func(c *Call) any {
		var out strings.Builder
		for name, v := range c.Dict(0).Named() {
			if strings.ContainsAny(name, " \t\r\n\f\v/>=") {
				c.Fail("Invalid character in attribute name: %s", value.Repr(name))
			}
			if v != nil && !isUndefined(v) {
				out.WriteString(" " + html.EscapeString(name) + `="` + html.EscapeString(c.Str(v)) + `"`)
			}
		}
		if c.Bool(1) {
			return out.String()
		}
		return strings.TrimPrefix(out.String(), " ")
	})
	return l
}

// without removes each stretch from open through the next end.
func without(text, open, end string) string {
	var out strings.Builder
	for {
		before, inside, _ := strings.Cut(text, open)
		_, after, closed := strings.Cut(inside, end)
		if !closed {
			return out.String() + text
		}
		out.WriteString(before)
		text = after
	}
}

func urlEncode(c *Call) any {
	pairs := c.Args[0]
	if isString(pairs) || !isIterable(pairs) {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.Text(0)))
	}
	if dict, ok := pairs.(*value.Dict); ok {
		pairs = c.pairs(dict)
	}
	return c.joinText(mapped(c.Items(pairs), func(pair any) any {
		return c.joinText(mapped(c.unpack(pair), func(part any) any { return url.QueryEscape(c.Str(part)) }), "=")
	}), "&")
}
