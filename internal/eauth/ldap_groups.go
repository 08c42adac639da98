package eauth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"brine/internal/value"
)

func (s ldapServer) groups(conn *ldap.Conn, username string) ([]string, error) {
	switch {
	case s.ActiveDirectory:
		return s.activeDirectoryGroups(conn, username)
	case s.FreeIPA:
		return s.freeIPAGroups(conn, username)
	}
	return s.posixGroups(conn, username)
}

func ofClass(class, attribute, wanted string) string {
	return fmt.Sprintf("(&(%s=%s)(objectClass=%s))", attribute, ldap.EscapeFilter(wanted), class)
}

// leaf returns ops for cn=ops,dc=example, and text that is no such name as it is.
func leaf(name string) string {
	if dn, err := ldap.ParseDN(name); err == nil && len(dn.RDNs) > 0 {
		return dn.RDNs[0].Attributes[0].Value
	}
	return name
}

func (s ldapServer) activeDirectoryGroups(conn *ldap.Conn, username string) (groups []string, err error) {
	users, err := search(conn, s.BaseDN, ldap.ScopeWholeSubtree, ofClass(s.PersonType, s.AccountAttribute, username), "1.1")
	if err != nil || len(users) != 1 {
		return nil, err
	}
	entries, err := search(conn, s.BaseDN, ldap.ScopeWholeSubtree, ofClass(s.GroupClass, "member", users[0].DN), "cn")
	for _, entry := range entries {
		groups = append(groups, entry.GetEqualFoldAttributeValue("cn"))
	}
	return groups, err
}

func (s ldapServer) freeIPAGroups(conn *ldap.Conn, username string) (groups []string, err error) {
	entries, err := search(conn, s.GroupBaseDN, ldap.ScopeWholeSubtree, fillFilter(s.GroupFilter, username), s.AccountAttribute, s.GroupAttribute)
	for _, entry := range entries {
		members := slices.Concat(entry.GetEqualFoldAttributeValues(s.AccountAttribute), entry.GetEqualFoldAttributeValues(s.GroupAttribute))
		if slices.ContainsFunc(members, func(member string) bool { return leaf(member) == username }) {
			groups = append(groups, leaf(entry.DN))
		}
	}
	return groups, err
}

// posixGroups finds groups that list the user, and those that the user's own entry lists.
func (s ldapServer) posixGroups(conn *ldap.Conn, username string) (groups []string, err error) {
	base := s.BaseDN
	if s.GroupOU != "" {
		base = "ou=" + s.GroupOU + "," + base
	}
	entries, err := search(conn, base, ldap.ScopeWholeSubtree, ofClass(s.GroupClass, s.AccountAttribute, username), s.AccountAttribute, "cn", s.GroupAttribute)
	for _, entry := range entries {
		// A person's cn is no group, and its owner can often change it.
		if leaf(entry.DN) == username {
			for _, group := range entry.GetEqualFoldAttributeValues(s.GroupAttribute) {
				groups = append(groups, leaf(group))
			}
		}
		isPerson := strings.HasPrefix(strings.ToLower(entry.DN), strings.ToLower(s.AccountAttribute)+"=")
		if !isPerson && slices.Contains(entry.GetEqualFoldAttributeValues(s.AccountAttribute), username) {
			groups = append(groups, entry.GetEqualFoldAttributeValue("cn"))
		}
	}
	return groups, err
}

// targets resolves each ldap(BASE) in the rules to a list of the computers below BASE.
func (s ldapServer) targets(conn *ldap.Conn) (*value.Dict, error) {
	meanings := value.NewDict(0)
	for key := range s.rules.Named() {
		for _, permission := range s.rules.List(key).Items() {
			limited, _ := permission.(*value.Dict)
			for target := range limited.Named() {
				base, ours := strings.CutPrefix(target, "ldap(")
				if !ours || meanings.Has(target) {
					continue
				}
				ids, err := s.computers(conn, strings.TrimSuffix(base, ")"))
				if err != nil {
					return nil, fmt.Errorf("looking up %s: %w", target, err)
				}
				meanings.Set(target, "L@"+strings.Join(ids, ","))
			}
		}
	}
	return meanings, nil
}

func (s ldapServer) computers(conn *ldap.Conn, base string) (ids []string, err error) {
	entries, err := search(conn, base, ldap.ScopeWholeSubtree, "(objectClass=computer)", "cn")
	for _, entry := range entries {
		id := strings.ToLower(entry.GetEqualFoldAttributeValue("cn"))
		if i := slices.IndexFunc(s.StripDomains, func(domain string) bool { return strings.HasSuffix(id, domain) }); i >= 0 {
			id = strings.TrimSuffix(id, s.StripDomains[i])
		}
		if fields := strings.Fields(id); len(fields) == 1 && !strings.Contains(id, ",") { // it must stay one id in the expression
			ids = append(ids, fields[0])
		}
	}
	return ids, err
}
