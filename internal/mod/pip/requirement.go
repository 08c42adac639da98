package pip

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"brine/internal/fileserver"
	"brine/internal/pattern"
)

var (
	separators = pattern.Lazy(`[-_.]+`)
	// Salt's lists are split at commas, so its users put semicolons between versions.
	semicolon = pattern.Lazy(`;\s*([<>=!~])`)
	named     = pattern.Lazy(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:@.*|\(?([<>=!~][^;)]*)?\)?\s*(?:;.*)?)$`)
	archived  = pattern.Lazy(`\.(zip|tar|tgz|tar\.(gz|bz2|xz))$`)
	clause    = pattern.Lazy(`^(===|==|~=|!=|<=|>=|<|>)\s*(\S+)$`)
	pep440    = pattern.Lazy(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|beta|preview|pre|rc|a|b|c)[-_.]?(\d*))?` +
		`(-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+([a-z0-9._-]+))?$`)
)

// canonical is a project's name as PEP 503 compares it.
func canonical(name string) string { return separators().ReplaceAllString(strings.ToLower(name), "-") }

// requirement is one thing to install. project is empty for a path or a URL that names none.
type requirement struct {
	text, project string
	// clauses holds an operator and a version each.
	clauses [][2]string
}

func parseRequirement(text string) (requirement, error) {
	r, line := requirement{text: text}, strings.TrimSpace(semicolon().ReplaceAllString(text, ",$1"))
	if _, egg, ok := strings.Cut(line, "#egg="); ok {
		line, _, _ = strings.Cut(egg, "&")
	} else if fields := strings.Split(path.Base(line), "-"); strings.HasSuffix(line, ".whl") && len(fields) >= 5 {
		line = fields[0] + "==" + strings.ReplaceAll(fields[1], "%2B", "+")
	}
	match := named().FindStringSubmatch(line)
	if match == nil || archived().MatchString(match[1]) {
		return r, nil
	}
	if r.project = canonical(match[1]); match[2] == "" {
		return r, nil
	}
	for part := range strings.SplitSeq(strings.TrimRight(match[2], ", "), ",") {
		part = strings.TrimSpace(part)
		if fields := clause().FindStringSubmatch(part); fields != nil {
			r.clauses = append(r.clauses, [2]string{fields[1], fields[2]})
		} else if strings.HasPrefix(part, "=") {
			return r, fmt.Errorf("Invalid version specification in package %s. '=' is not supported, use '==' instead.", fileserver.Redact(text))
		} else {
			return r, fmt.Errorf("Invalid version specification in package %s.", fileserver.Redact(text))
		}
	}
	return r, nil
}

// pinned reports whether only one version will do.
func (r requirement) pinned() bool {
	return slices.ContainsFunc(r.clauses, func(c [2]string) bool { return strings.HasPrefix(c[0], "==") && !strings.HasSuffix(c[1], "*") })
}

// allows reports whether a version meets the requirement. What PEP 440 cannot read meets only its own text.
func (r requirement) allows(text string) bool {
	have, readable := parseVersion(text)
	for _, c := range r.clauses {
		bound, wildcard := strings.CutSuffix(c[1], ".*")
		want, ok := parseVersion(bound)
		if c[0] == "===" || !ok || !readable {
			if !strings.HasPrefix(c[0], "==") || !strings.EqualFold(c[1], text) {
				return false
			}
		} else if !have.meets(c[0], want, wildcard) {
			return false
		}
	}
	return true
}

// version is a version of PEP 440.
type version struct {
	// release starts with the epoch.
	release []int
	// stage orders the versions of one release: the kind of pre-release, its number, post-release, development release.
	stage     [4]int
	pre, post bool
	local     string
}

func number(text string) int {
	n, _ := strconv.Atoi(strings.TrimLeft(text, "-_.abcdefghijklmnopqrstuvwxyz"))
	return n
}

func parseVersion(text string) (v version, ok bool) {
	match := pep440().FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return v, false
	}
	v.release = []int{number(match[1])}
	for part := range strings.SplitSeq(match[2], ".") {
		v.release = append(v.release, number(part))
	}
	const development, alpha, beta, candidate, final = 0, 1, 2, 3, 4
	kind, post, dev := match[3], match[5], match[6]
	v.stage = [4]int{final, number(match[4]), -1, math.MaxInt}
	if kind != "" {
		v.stage[0] = cmp.Or(map[byte]int{'a': alpha, 'b': beta}[kind[0]], candidate)
	} else if post == "" && dev != "" {
		v.stage[0] = development
	}
	if v.post = post != ""; v.post {
		v.stage[2] = number(post)
	}
	if dev != "" {
		v.stage[3] = number(dev)
	}
	v.pre, v.local = kind+dev != "", canonical(match[7])
	return v, true
}

// first gives n numbers of the release, with zeros for those that it lacks.
func (v version) first(n int) []int { return slices.Concat(v.release, make([]int, n))[:n] }

func (v version) meets(operator string, want version, wildcard bool) bool {
	n, longest := len(want.release), max(len(v.release), len(want.release))
	base := slices.Compare(v.first(longest), want.first(longest))
	order := cmp.Or(base, slices.Compare(v.stage[:], want.stage[:]))
	switch operator {
	case "~=":
		return order >= 0 && slices.Equal(v.first(n-1), want.first(n-1))
	case "<=":
		return order <= 0
	case ">=":
		return order >= 0
	case "<": // but not one of the bound's own pre-releases
		return order < 0 && (base != 0 || want.pre || want.post && [3]int(v.stage[:3]) != [3]int(want.stage[:3]))
	case ">": // but not one of its post-releases
		return order > 0 && (base != 0 || want.post || want.stage[3] != math.MaxInt || [2]int(v.stage[:2]) != [2]int(want.stage[:2]))
	}
	equal := order == 0 && (want.local == "" || want.local == v.local)
	if wildcard {
		equal = slices.Equal(v.first(n), want.release)
	}
	return equal == (operator == "==")
}
