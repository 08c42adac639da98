package pkgmgr

import (
	"cmp"
	"slices"
	"strings"
)

// stanzaOptions pairs the fields of a stanza with the options of a line, as sources.list(5) does.
var stanzaOptions = [...]struct{ field, option string }{
	{"Architectures", "arch"}, {"Architectures-Add", "arch+"}, {"Architectures-Remove", "arch-"},
	{"Languages", "lang"}, {"Languages-Add", "lang+"}, {"Languages-Remove", "lang-"},
	{"Targets", "target"}, {"Targets-Add", "target+"}, {"Targets-Remove", "target-"},
	{"Signed-By", "signed-by"}, {"Trusted", "trusted"}, {"PDiffs", "pdiffs"}, {"By-Hash", "by-hash"},
	{"Allow-Insecure", "allow-insecure"}, {"Allow-Weak", "allow-weak"}, {"Allow-Downgrade-To-Insecure", "allow-downgrade-to-insecure"},
	{"Check-Valid-Until", "check-valid-until"}, {"Valid-Until-Min", "valid-until-min"}, {"Valid-Until-Max", "valid-until-max"},
	{"Check-Date", "check-date"}, {"Date-Max-Future", "date-max-future"}, {"InRelease-Path", "inrelease-path"},
}

func fieldOf(option string) string {
	for _, pair := range stanzaOptions {
		if pair.option == option {
			return pair.field
		}
	}
	return option
}

func optionOf(field string) string {
	for _, pair := range stanzaOptions {
		if strings.EqualFold(pair.field, field) {
			return pair.option
		}
	}
	return ""
}

// InStanza reports whether the source's file is in the deb822 format.
func (s Source) InStanza() bool { return strings.HasSuffix(s.File, ".sources") }

func (s Source) text() string {
	if !s.InStanza() {
		return s.Line()
	}
	lines := []string{"Types: " + s.Type, "URIs: " + s.URI, "Suites: " + s.Dist}
	if len(s.Comps) > 0 {
		lines = append(lines, "Components: "+strings.Join(s.Comps, " "))
	}
	for _, option := range s.Options {
		name, setting, _ := strings.Cut(option, "=")
		lines = append(lines, fieldOf(name)+": "+strings.ReplaceAll(setting, ",", " "))
	}
	if s.Disabled {
		lines = append(lines, "Enabled: no")
	}
	for _, other := range s.otherLines {
		// An option takes the place of the same field, such as a Signed-By that held the key itself.
		if field, _, _ := strings.Cut(other, ":"); s.Option(cmp.Or(optionOf(field), strings.ToLower(field))) == "" {
			lines = append(lines, other)
		}
	}
	return strings.Join(lines, "\n")
}

// unfold joins each field with the indented lines that continue it. Comments may stand between those.
func unfold(lines []string) (fields []string) {
	last := -1
	for _, line := range lines {
		if (line[0] == ' ' || line[0] == '\t') && last >= 0 {
			fields[last] += "\n" + line
		} else if fields = append(fields, line); line[0] != '#' {
			last = len(fields) - 1
		}
	}
	return fields
}

func parseStanza(s Source, lines []string) (sources []Source) {
	var types, uris, suites []string
	for _, line := range unfold(lines) {
		field, text, _ := strings.Cut(line, ":")
		words := strings.Fields(text)
		switch field = strings.ToLower(field); {
		case field == "types":
			types = words
		case field == "uris":
			uris = words
		case field == "suites":
			suites = words
		case field == "components":
			s.Comps = words
		case field == "enabled":
			s.Disabled = slices.Contains([]string{"no", "false", "without", "off", "disable", "0"}, strings.ToLower(strings.TrimSpace(text)))
		case optionOf(field) != "" && len(words) > 0 && !strings.Contains(text, "-----BEGIN"):
			s.SetOption(optionOf(field), strings.Join(words, ","))
		default:
			s.otherLines = append(s.otherLines, line)
		}
	}
	s.shared = len(types)*len(uris)*len(suites) > 1
	for _, s.URI = range uris {
		for _, s.Dist = range suites {
			for _, s.Type = range types {
				sources = append(sources, s)
			}
		}
	}
	return sources
}
