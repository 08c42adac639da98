package pkg

import (
	"fmt"
	"slices"
	"strings"

	"brine/internal/pattern"
)

// condition is one part of a version such as ">=1.2, <2".
type condition struct {
	operator, version string
}

func parseConditions(spec string) (conditions []condition, err error) {
	for part := range strings.SplitSeq(spec, ",") {
		part = strings.TrimSpace(part)
		version := strings.TrimLeft(part, "<>=!")
		written := part[:len(part)-len(version)]
		operator, known := map[string]string{
			"": "=", "=": "=", "==": "=", "!=": "!=", "<>": "!=", "<": "<", "<<": "<", "<=": "<=", ">": ">", ">>": ">", ">=": ">=",
		}[written]
		if !known || version == "" {
			return nil, fmt.Errorf("Invalid version specification '%s'", spec)
		}
		conditions = append(conditions, condition{operator, strings.TrimSpace(version)})
	}
	return conditions, nil
}

func withoutEpoch(version string) string { return version[strings.IndexByte(version, ':')+1:] }

// fulfilling returns those of versions that meet spec. An empty spec takes any.
func (m *Module) fulfilling(versions []string, spec string, ignoreEpoch *bool) ([]string, error) {
	if spec == "" {
		return versions, nil
	}
	conditions, err := parseConditions(spec)
	return slices.DeleteFunc(slices.Clone(versions), func(version string) bool {
		return slices.ContainsFunc(conditions, func(c condition) bool { return !m.meets(version, c, ignoreEpoch) })
	}), err
}

func (m *Module) meets(version string, c condition, ignoreEpoch *bool) bool {
	if c.operator == "=" && pattern.MatchGlob(c.version, version) {
		return true
	}
	dropEpoch := !strings.ContainsAny(c.operator, "<>") && !strings.Contains(c.version, ":")
	if ignoreEpoch != nil {
		dropEpoch = *ignoreEpoch
	}
	if dropEpoch {
		version, c.version = withoutEpoch(version), withoutEpoch(c.version)
	}
	order := m.manager.Compare(version, c.version)
	switch c.operator {
	case "=":
		return order == 0 || pattern.MatchGlob(c.version, version)
	case "!=":
		return order != 0
	}
	return strings.Contains(c.operator, [...]string{"<", "=", ">"}[order+1])
}
