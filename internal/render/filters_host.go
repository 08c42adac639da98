package render

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	strftime "github.com/ncruces/go-strftime"

	"brine/internal/jinja"
	"brine/internal/value"
)

// addHostFilters adds the filters that are execution functions by another name, or read the machine.
func addHostFilters(env *jinja.Env) {
	l := env.Filters
	for filter, function := range map[string]string{
		"base64_encode": "hashutil.base64_b64encode", "base64_decode": "hashutil.base64_b64decode",
		"md5": "hashutil.md5_digest", "sha256": "hashutil.sha256_digest", "sha512": "hashutil.sha512_digest",
		"hmac": "hashutil.hmac_signature", "hmac_compute": "hashutil.hmac_compute", "file_hashsum": "file.get_hash",
		"random_sample": "random.sample", "random_shuffle": "random.shuffle", "random_str": "random.get_str",
		"which": "cmd.which", "http_query": "http.query",
	} {
		l.Add(filter+"(*args, **kwargs)", 0, func(c *jinja.Call) any { return callSalt(c, function, c.Rest, c.Keywords) })
	}
	digest := func(c *jinja.Call, text, kind any) any { return callSalt(c, "random.hash", []any{text, kind}, nil) }
	l.Add("sha1(instr)", 0, func(c *jinja.Call) any { return digest(c, c.Args[0], "sha1") })
	l.Add("random_hash(size=9999999999, hash_type='md5')", 0, func(c *jinja.Call) any {
		return digest(c, strconv.Itoa(rand.IntN(max(c.Int(0), 1))), c.Args[1])
	}, "rand_str")
	l.Add("get_uid(user)", 0, func(c *jinja.Call) any {
		if uid := callSalt(c, "file.user_to_uid", c.Args, nil); uid != "" {
			return uid
		}
		return nil
	})
	l.Add("strftime(date=None, format='%Y-%m-%d')", 0, func(c *jinja.Call) any { return strftime.Format(c.String(1), dateOf(c)) }, "date_format")
	l.Add("is_empty(filename)", 0, func(c *jinja.Call) any {
		info, err := os.Stat(c.String(0))
		return err == nil && info.Size() == 0
	})
	l.Add("is_text_file(path)", 0, func(c *jinja.Call) any { text, ok := sniff(c.String(0)); return ok && text })
	l.Add("is_bin_file(path)", 0, func(c *jinja.Call) any { text, ok := sniff(c.String(0)); return ok && !text })
	l.Add("list_files(directory)", 0, func(c *jinja.Call) any {
		var paths []string
		c.Check(filepath.WalkDir(c.String(0), func(path string, _ fs.DirEntry, _ error) error {
			c.Spend(100)
			paths = append(paths, path)
			return nil
		}))
		return paths
	})
}

// sniff reports whether a regular file starts like text.
func sniff(path string) (text, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false, false
	}
	file, err := os.Open(path)
	if err != nil {
		return false, false
	}
	defer func() { _ = file.Close() }()
	start, err := io.ReadAll(io.LimitReader(file, 2048))
	valid := len(bytes.ToValidUTF8(start, nil))
	return !slices.Contains(start, 0) && len(start)-valid < utf8.UTFMax, err == nil
}

// dateOf reads a time, seconds since 1970 or a date as text. None is now.
func dateOf(c *jinja.Call) time.Time {
	if t, ok := c.Args[0].(time.Time); ok {
		return t
	} else if c.Args[0] == nil {
		return time.Now()
	}
	if seconds, ok := jinja.ParseFloat(c.Text(0)); ok {
		return time.UnixMicro(int64(seconds * 1e6))
	}
	for _, layout := range dateLayouts() {
		if t, err := time.ParseInLocation(layout, c.Text(0), time.Local); err == nil {
			return t
		}
	}
	c.Fail("Unable to parse %s as a date", value.Repr(c.Args[0]))
	return time.Time{}
}

// dateLayouts are the common ones of timelib, which Salt uses where it is installed.
func dateLayouts() []string {
	layouts := []string{time.RFC3339, time.RFC1123Z, time.RFC1123, time.ANSIC, time.UnixDate}
	for _, date := range []string{"2006-1-2", "2006/1/2", "1/2/2006", "2.1.2006", "Jan 2 2006", "Jan 2, 2006", "January 2 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006"} {
		layouts = append(layouts, date, date+"T15:04:05", date+" 15:04:05", date+" 15:04")
	}
	return layouts
}
