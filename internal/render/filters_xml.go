package render

import (
	"strings"

	"brine/internal/jinja"
	"brine/internal/value"
)

// xmlDocument writes a dict of one key. Scalars of a dict are attributes, and a list repeats its element.
func xmlDocument(c *jinja.Call) any {
	if c.Dict(0).Len() != 1 {
		c.Fail("xml() takes a dict with one key, the root element")
	}
	var out strings.Builder
	out.WriteString("<?xml version=\"1.0\" ?>\n")
	for name, content := range c.Dict(0).Named() {
		writeElement(c, &out, "", name, content)
	}
	return out.String()
}

func writeElement(c *jinja.Call, out *strings.Builder, margin, name string, content any) {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace
	checked := func(name string) string {
		if name == "" || strings.ContainsAny(name, " \t\r\n<>&'\"/=!?") {
			c.Fail("%s cannot be a name in XML", value.Repr(name))
		}
		return name
	}
	switch t := content.(type) {
	case *value.List:
		for _, item := range t.Items() {
			writeElement(c, out, margin, name, item)
		}
	case *value.Dict:
		var children strings.Builder
		out.WriteString(margin + "<" + checked(name))
		for key, item := range t.Named() {
			if isCollection(item) {
				writeElement(c, &children, margin+" ", key, item)
			} else {
				out.WriteString(" " + checked(key) + `="` + escape(c.Str(item)) + `"`)
			}
		}
		if c.Reserve(children.Len()); children.Len() == 0 {
			out.WriteString("/>\n")
		} else {
			out.WriteString(">\n" + children.String() + margin + "</" + name + ">\n")
		}
	default:
		out.WriteString(margin + "<" + checked(name) + ">" + escape(c.Str(content)) + "</" + name + ">\n")
	}
}
