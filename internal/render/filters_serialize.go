package render

import (
	"strings"

	"brine/internal/codec"
	"brine/internal/jinja"
	"brine/internal/value"
)

func addSerializers(env *jinja.Env) {
	l, strict := env.Filters, jinja.PassesUndefined
	l.Add("json(value, sort_keys=True, indent=None)", strict, func(c *jinja.Call) any {
		return encodeJSON(c, codec.DumpJSON(jinja.Export(c.Args[0]), jsonOptions(c, 1, 2)))
	})
	l.Add("tojson(value, indent=None, sort_keys=False, ensure_ascii=True, separators=None)", strict, func(c *jinja.Call) any {
		opts := jsonOptions(c, 2, 1)
		if opts.ASCII = c.Bool(3); c.Args[4] != nil && len(c.Each(4)) == 2 {
			opts.ItemSeparator, opts.KeySeparator = c.Str(c.Each(4)[0]), c.Str(c.Each(4)[1])
		}
		forHTML := strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)
		return encodeJSON(c, forHTML.Replace(codec.DumpJSON(jinja.Export(c.Args[0]), opts)))
	})
	l.Add("yaml(value, flow_style=True)", strict, func(c *jinja.Call) any { return encodeYAML(c, jinja.Export(c.Args[0])) })
	l.Add("dict_to_sls_yaml_params(value, flow_style=False)", strict, func(c *jinja.Call) any {
		params := value.NewList(0)
		for key, v := range c.Dict(0).All() {
			params.Append(value.DictOf(key, jinja.Export(v)))
		}
		return encodeYAML(c, params)
	})
	l.Add("xml(value)", strict, xmlDocument)
	l.Add("python(value)", strict, func(c *jinja.Call) any {
		data := jinja.Export(c.Args[0])
		return c.Encoded(codec.DumpPretty(data, codec.PrettyOptions{Indent: 1}), func() any { return data })
	})
	l.Add("yaml_dquote(text)", 0, func(c *jinja.Call) any {
		return c.Encoded(dumpYAML(c.Text(0), codec.YAMLOptions{Style: '"', Width: -1, ASCII: true}), func() any { return c.Text(0) })
	})
	l.Add("yaml_squote(text)", 0, func(c *jinja.Call) any { return c.Encoded(singleQuoted(c.Text(0)), func() any { return c.Text(0) }) })
	l.Add("yaml_encode(data)", strict, func(c *jinja.Call) any {
		var style byte
		switch c.Args[0].(type) {
		case *value.List, *value.Dict:
			c.Mismatch(0, "a scalar")
		case string:
			style = '"'
		}
		return c.Encoded(dumpYAML(c.Args[0], codec.YAMLOptions{Style: style, Width: -1, ASCII: true}), func() any { return c.Args[0] })
	})
	l.Add("load_text(value)", jinja.Transparent, func(c *jinja.Call) any { return c.Invoke(l["string"], c.Args, nil) })
	for _, format := range []string{"yaml", "json"} {
		l.Add("load_"+format+"(value)", strict, func(c *jinja.Call) any { return loadData(c, format) })
	}
}

func jsonOptions(c *jinja.Call, sortKeys, indent int) codec.JSONOptions {
	if kind := c.Lazy(); kind != "" {
		c.Fail("Object of type %s is not JSON serializable", kind)
	}
	opts := codec.JSONOptions{SortKeys: c.Bool(sortKeys), Multiline: c.Args[indent] != nil}
	if opts.Multiline {
		opts.Indent = min(c.Int(indent), 64)
	}
	return opts
}

func encodeJSON(c *jinja.Call, text string) any {
	return c.Encoded(text, func() any {
		data, err := codec.LoadJSON(text)
		c.Check(err)
		return data
	})
}

func encodeYAML(c *jinja.Call, data any) any {
	opts := codec.YAMLOptions{SortKeys: true, KeepOrdered: true}
	if c.Args[1] == nil {
		opts.Flow = codec.FlowLeaves
	} else if c.Bool(1) {
		opts.Flow = codec.FlowAlways
	}
	return c.Encoded(dumpYAML(data, opts), func() any { return data })
}

func dumpYAML(v any, opts codec.YAMLOptions) string {
	return strings.TrimSuffix(strings.TrimSpace(codec.DumpYAML(v, opts)), "\n...")
}

// loadData parses text. What is untrusted in a block that the template wrote stays data there too.
func loadData(c *jinja.Call, format string) any {
	text, doc := c.Binary(0), &Document{}
	if form, spans, ok := c.Form(); ok {
		text, doc.spans = form, spans
	}
	if format == "yaml" {
		c.Spend(50 + 2*len(text))
	} else {
		c.Spend(len(text) / 2)
	}
	data, err := doc.parse(format, text)
	if err == nil {
		data, err = doc.Fill(data)
	}
	if err != nil {
		c.Fail("Encountered error loading %s: %s", format, doc.spans.Expand(err.Error()))
	}
	return data
}

// display prints a container as Python does, except that a dict's strings
// with line breaks or tabs are double-quoted, so that YAML reads them back.
func display(v any) string { return value.Str(quoteBreaks(v)) }

type verbatim string

func (v verbatim) Repr() string { return string(v) }

func quoteBreaks(v any) any {
	switch t := v.(type) {
	case *value.List:
		list := t.Copy()
		for i, item := range t.Items() {
			list.Set(i, quoteBreaks(item))
		}
		return list
	case *value.Dict:
		dict := t.Copy()
		for key, item := range t.All() {
			if text, ok := item.(string); ok && strings.ContainsAny(text, "\n\r\t") {
				item = verbatim(dumpYAML(text, codec.YAMLOptions{Style: '"', Width: -1}))
			}
			dict.Set(key, quoteBreaks(item))
		}
		return dict
	}
	return v
}

// singleQuoted spells text in YAML's single quotes, which drop the first of each run of line breaks.
func singleQuoted(text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "'", "''")) {
		if strings.HasSuffix(line, "\n") && (line != "\n" || out.Len() == 0) {
			line += "\n"
		}
		out.WriteString(line)
	}
	return "'" + out.String() + "'"
}
