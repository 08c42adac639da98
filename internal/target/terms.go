package target

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"brine/internal/pattern"
	"brine/internal/value"
)

// term parses a target of any kind that has no operators.
func (p *parser) term(kind string, expression any, delimiter string) (node, error) {
	if kind == "list" {
		return p.list(expression), nil
	}
	switch expression.(type) {
	case nil, *value.List, *value.Dict:
		return nil, fmt.Errorf("expected text, got %s", value.TypeName(expression))
	}
	text := value.Str(expression)
	p.usesRegexp = p.usesRegexp || strings.HasSuffix(kind, "pcre")
	switch kind {
	case "glob":
		return idGlob{pattern.Glob(text)}, nil
	case "pcre":
		re, err := pattern.Compile(text, 0)
		return idRegexp{re}, err
	case "ipcidr":
		p.usesGrains = true
		return parseNetwork(text)
	case "grain", "grain_pcre":
		p.usesGrains = true
		return factTerm{query: newQuery(text, delimiter, comparisonOf(kind))}, nil
	case "pillar", "pillar_pcre", "pillar_exact":
		p.usesPillar = true
		if p.ExactPillar {
			kind = "pillar_exact"
		}
		return factTerm{query: newQuery(text, delimiter, comparisonOf(kind)), pillar: true}, nil
	}
	return nil, fmt.Errorf("the %s matcher is not supported", kind)
}

type idGlob struct{ pattern.Glob }

func (g idGlob) match(f Facts) Answer { return answer(g.Match(f.ID)) }

type idRegexp struct{ re *pattern.Regexp }

func (r idRegexp) match(f Facts) Answer {
	if late(f.deadline) {
		return Unknown
	}
	m, err := r.re.Match(f.ID)
	if err != nil {
		return Unknown
	}
	return answer(m != nil)
}

// idList is sorted.
type idList []string

func (p *parser) list(expression any) idList {
	var ids []string
	if list, ok := expression.(*value.List); ok {
		ids = list.Strings()
	} else {
		ids = strings.FieldsFunc(value.Str(expression), func(r rune) bool { return r == ',' })
	}
	p.listed = append(p.listed, ids...)
	slices.Sort(ids)
	return ids
}

func (l idList) match(f Facts) Answer {
	_, found := slices.BinarySearch(l, f.ID)
	return answer(found)
}

type factTerm struct {
	query
	pillar bool
}

func (t factTerm) match(f Facts) Answer {
	facts := f.Grains
	if t.pillar {
		facts = f.Pillar
	}
	if facts == nil {
		return Unknown
	}
	return t.answer(facts, f.deadline)
}

type network struct{ netip.Prefix }

func parseNetwork(text string) (network, error) {
	host, mask, masked := strings.Cut(text, "/")
	address, err := netip.ParseAddr(host)
	if err != nil {
		return network{}, errors.New("not an IP address or network")
	}
	if !masked {
		return network{netip.PrefixFrom(address, address.BitLen())}, nil
	}
	if dotted, err := netip.ParseAddr(mask); err == nil && dotted.Is4() {
		if ones, size := net.IPMask(dotted.AsSlice()).Size(); size > 0 {
			text = fmt.Sprintf("%s/%d", host, ones)
		}
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return network{}, errors.New("not a valid network mask")
	}
	if prefix != prefix.Masked() {
		return network{}, fmt.Errorf("host bits are set; the network is %s", prefix.Masked())
	}
	return network{prefix}, nil
}

func (n network) match(f Facts) Answer {
	if f.Grains == nil {
		return Unknown
	}
	grain := "ipv6"
	if n.Addr().Is4() {
		grain = "ipv4"
	}
	for _, item := range f.Grains.List(grain).Items() {
		if address, err := netip.ParseAddr(value.Str(item)); err == nil && n.Contains(address.WithZone("")) {
			return Yes
		}
	}
	return No
}
