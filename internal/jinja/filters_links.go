package jinja

import (
	"html"
	"regexp"
	"strings"
	"sync"
)

type linkPatterns struct{ word, parts, web, mail *regexp.Regexp }

var links = sync.OnceValue(func() linkPatterns {
	const (
		named   = `(https?://|www\.)([\w%-]+\.)*([a-z]{2,63}|xn--[\w%]{2,59})`
		bare    = `([\w%-]{2,63}\.)+(com|net|int|edu|gov|org|info|mil)`
		numeric = `https?://(\d{1,3}(\.\d{1,3}){3}|\[[\da-f:]+])`
	)
	return linkPatterns{
		word:  regexp.MustCompile(`\S+`),
		parts: regexp.MustCompile(`^((?:\(|&lt;)*)(.*?)((?:[).,]|&gt;)*)$`),
		web:   regexp.MustCompile(`(?i)^(` + named + `|` + bare + `|` + numeric + `)(:\d{1,5})?([/?#].*)?$`),
		mail:  regexp.MustCompile(`^(?:mailto:)?([^:@][^:]*@\w[\w.-]*\.\w+)$`),
	}
})

// urlize turns the web and mail addresses of a text into HTML links.
func urlize(c *Call) any {
	attributes := ` rel="noopener"`
	if c.Bool(2) {
		attributes = ` rel="nofollow noopener"`
	}
	if c.Bool(3) {
		attributes += ` target="` + html.EscapeString(c.Text(3)) + `"`
	}
	return links().word.ReplaceAllStringFunc(html.EscapeString(c.Text(0)), func(word string) string {
		c.Spend(len(word) + len(attributes))
		parts := links().parts.FindStringSubmatch(word)
		before, address, after := parts[1], parts[2], parts[3]
		for open := strings.Count(address, "(") - strings.Count(address, ")"); open > 0 && strings.HasPrefix(after, ")"); open-- {
			address, after = address+")", after[1:]
		}
		if links().web.MatchString(address) {
			shown := address
			if c.Args[1] != nil && c.Len(address) > c.Int(1) {
				shown = runeRange(address, 0, c.Int(1)) + "..."
			}
			if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
				address = "https://" + address
			}
			return before + `<a href="` + address + `"` + attributes + `>` + shown + `</a>` + after
		} else if mail := links().mail.FindStringSubmatch(address); mail != nil {
			return before + `<a href="mailto:` + mail[1] + `">` + mail[1] + `</a>` + after
		}
		return word
	})
}
