package render

import (
	"math"
	"math/big"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"golang.org/x/sys/unix"

	"brine/internal/jinja"
	"brine/internal/pattern"
	"brine/internal/value"
)

// uuidNamespace is Salt's, so that the same text gives the same id.
const uuidNamespace = "91633EBF-1C86-5E33-935A-28061F4B480E"

func addTextFilters(env *jinja.Env) {
	l := env.Filters
	l.Add("skip(data)", jinja.Shallow, func(*jinja.Call) any { return "" })
	l.Add("quote(txt)", 0, func(c *jinja.Call) any {
		if c.Args[0] == nil {
			return shellQuote("")
		}
		return shellQuote(c.Text(0))
	})
	l.Add("uuid(val)", 0, func(c *jinja.Call) any {
		return uuid.NewSHA1(uuid.MustParse(uuidNamespace), []byte(c.Binary(0))).String()
	})
	l.Add("to_bytes(s, encoding=None)", 0, func(c *jinja.Call) any {
		if text, isText := c.Args[0].(string); isText && c.Args[1] != nil {
			return c.Invoke(l["method_call"], []any{text, "encode", c.Args[1]}, nil)
		}
		return value.Bytes(c.Binary(0))
	})
	l.Add("contains_whitespace(text)", 0, func(c *jinja.Call) any { return strings.ContainsFunc(c.String(0), unicode.IsSpace) })
	l.Add("is_hex(value)", 0, func(c *jinja.Call) any {
		text, _ := c.Args[0].(string)
		_, ok := jinja.ParseInt(text, 16)
		return ok
	})
	l.Add("to_num(text)", 0, func(c *jinja.Call) any { return toNumber(c.Args[0]) }, "str_to_num")
	l.Add("mysql_to_dict(data, key)", 0, tableRows)
	l.Add("check_whitelist_blacklist(value, whitelist=None, blacklist=None)", 0, func(c *jinja.Call) any {
		return (!c.Bool(1) || listed(c, 1)) && (!c.Bool(2) || !listed(c, 2))
	})
	l.Add("to_bool(val)", 0, toBool)
	l.Add("human_to_bytes(size, default_unit='B', handle_metric=False)", 0, humanToBytes)
	l.Add("to_snake_case(camel_input)", 0, snakeCase)
	l.Add("to_camelcase(snake_input, uppercamel=False)", 0, func(c *jinja.Call) any {
		words := strings.Split(c.String(0), "_")
		for i, word := range words {
			if i > 0 || c.Bool(1) {
				words[i] = c.Str(c.Invoke(l["capitalize"], []any{word}, nil))
			}
		}
		return strings.Join(words, "")
	})
	l.Add("path_join(first, *parts)", 0, func(c *jinja.Call) any {
		joined := c.Text(0)
		for _, part := range c.Rest {
			joined = path.Join(joined, c.Str(part))
		}
		return path.Clean(joined)
	})
	addRegexps(env)
}

// shellQuote is shlex.quote to the byte, since its result lands in managed files.
func shellQuote(text string) string {
	unsafe := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
	}
	if text != "" && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

func toNumber(v any) any {
	if f, ok := v.(float64); ok && !math.IsNaN(f) && !math.IsInf(f, 0) {
		n, _ := big.NewFloat(f).Int(nil)
		return n
	}
	if text, ok := v.(string); ok {
		if n, ok := jinja.ParseInt(text, 10); ok {
			return n
		}
		if f, ok := jinja.ParseFloat(text); ok {
			return f
		}
	}
	return v
}

func toBool(c *jinja.Call) any {
	switch t := c.Args[0].(type) {
	case string:
		return t == "1" || strings.EqualFold(t, "yes") || strings.EqualFold(t, "true")
	case int64, *big.Int:
		return c.Compare(t, int64(0)) > 0
	case *value.List:
		return !t.IsTuple() && t.Len() > 0
	case float64, *jinja.Undefined:
		return false
	}
	return c.Bool(0)
}

func humanToBytes(c *jinja.Call) any {
	text := strings.TrimSpace(c.Text(0))
	unit := strings.TrimLeft(text, "0123456789.")
	size, ok := jinja.ParseFloat(text[:len(text)-len(unit)])
	if unit = strings.ToLower(strings.TrimSpace(unit)); unit == "" {
		unit = strings.ToLower(c.String(1))
	}
	power := strings.IndexAny("bkmgtpezy", unit[:min(1, len(unit))])
	if !ok || power < 0 || math.IsInf(size, 0) || unit[1:] != "" && (power == 0 || unit[1:] != "b" && unit[1:] != "ib") {
		return 0
	}
	base := 1024.0
	if unit[1:] == "b" && c.Bool(2) {
		base = 1000
	}
	n, _ := new(big.Float).Mul(big.NewFloat(size), big.NewFloat(math.Pow(base, float64(power)))).Int(nil)
	return n
}

func snakeCase(c *jinja.Call) any {
	var out strings.Builder
	letters := []rune(c.String(0))
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) && (unicode.IsLower(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(letter))
	}
	return out.String()
}

// regexpOf compiles the second argument, with the last two as its flags.
func regexpOf(c *jinja.Call) *pattern.Regexp {
	var flags pattern.Flags
	if c.Bool(len(c.Args) - 2) {
		flags |= pattern.IgnoreCase
	}
	if c.Bool(len(c.Args) - 1) {
		flags |= pattern.Multiline
	}
	re, err := pattern.Compile(c.String(1), flags)
	c.Check(err)
	c.Spend(len(c.String(0)))
	return re
}

// chargeTime makes backtracking count as steps, so that a loop of slow searches
// ends too. It reads the thread's clock, which a busy machine does not advance.
func chargeTime(c *jinja.Call) (done func()) {
	const step, free = 100 * time.Nanosecond, 100 * time.Microsecond
	used := func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // every Linux has this clock
		return time.Duration(now.Nano())
	}
	runtime.LockOSThread()
	began := used()
	return func() {
		took := used() - began
		runtime.UnlockOSThread()
		c.Spend(int(max(took-free, 0) / step))
	}
}

func addRegexps(env *jinja.Env) {
	const flags = "ignorecase=False, multiline=False)"
	find := func(c *jinja.Call, how func(*pattern.Regexp, string) (*pattern.Match, error)) any {
		defer chargeTime(c)()
		match, err := how(regexpOf(c), c.String(0))
		if c.Check(err); match == nil {
			return nil
		}
		if groups := match.Groups(); groups.Len() > 0 {
			return groups
		}
		return value.TupleOf(match.Group(0))
	}
	env.Tests.Add("match(txt, rgx, "+flags, 0, func(c *jinja.Call) any { return find(c, (*pattern.Regexp).Match) != nil })
	l := env.Filters
	l.Add("regex_match(txt, rgx, "+flags, 0, func(c *jinja.Call) any { return find(c, (*pattern.Regexp).Match) })
	l.Add("regex_search(txt, rgx, "+flags, 0, func(c *jinja.Call) any { return find(c, (*pattern.Regexp).Search) })
	l.Add("regex_escape(value)", 0, func(c *jinja.Call) any { return pattern.Escape(c.String(0)) })
	l.Add("regex_replace(txt, rgx, val, "+flags, 0, func(c *jinja.Call) any {
		defer chargeTime(c)()
		size := 0
		text, _, err := regexpOf(c).SubFunc(c.String(0), func(match *pattern.Match) string {
			replacement, err := match.Expand(c.String(2))
			if c.Check(err); size+len(replacement) > jinja.MaxText {
				c.Reserve(size + len(replacement))
			}
			size += len(replacement)
			return replacement
		}, 0)
		c.Check(err)
		return text
	})
}

// listed reports whether the first argument matches a glob or regular expression of another.
func listed(c *jinja.Call, i int) bool {
	expressions := c.Args[i : i+1]
	if isCollection(c.Args[i]) {
		expressions = c.Each(i)
	}
	return slices.ContainsFunc(expressions, func(expression any) bool {
		if pattern.MatchGlob(c.Str(expression), c.Text(0)) {
			return true
		}
		re, err := pattern.Compile(`\A`+c.Str(expression)+`\Z`, 0)
		if err != nil { // it was meant as a glob
			return false
		}
		match, err := re.Match(c.Text(0))
		c.Check(err)
		return match != nil
	})
}

// tableRows reads the lines that the mysql command prints, and gives each row under its value in one column.
func tableRows(c *jinja.Call) any {
	var columns []string
	rows := value.NewDict(0)
	for _, line := range c.Each(0) {
		cells := strings.Split(c.Str(line), "|")
		if len(cells) < 2 || strings.HasPrefix(cells[0], "+") {
			continue
		}
		if cells = cells[1 : len(cells)-1]; columns == nil {
			columns = cells
			continue
		}
		row := value.NewDict(len(columns))
		for i := range min(len(columns), len(cells)) {
			row.Set(strings.TrimSpace(columns[i]), toNumber(strings.TrimSpace(cells[i])))
		}
		if !row.Has(c.Key(c.Args[1])) {
			c.Fail("KeyError: %s", value.Repr(c.Args[1]))
		}
		rows.Set(row.Get(c.Args[1]), row)
	}
	return rows
}
