package eauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"brine/internal/auth"
	"brine/internal/config"
	"brine/internal/value"
)

const (
	ldapTimeout = 10 * time.Second
	// placeholder is the one spelling to which templates are reduced.
	placeholder = "{{username}}"
)

// ldapServer is the configuration of a directory.
type ldapServer struct {
	config.LDAP
	// rules is the ldap section of external_auth.
	rules *value.Dict
}

func directory(cfg *config.Master, section *value.Dict) (auth.Method, error) {
	s := ldapServer{cfg.LDAP, section}
	spelling := regexp.MustCompile(`\{\{-?\s*username\s*-?\}\}`)
	for _, template := range []*string{&s.BindDN, &s.Filter, &s.GroupFilter} {
		if rest := spelling.ReplaceAllString(*template, ""); strings.Contains(rest, "{{") || strings.Contains(rest, "{%") {
			return nil, fmt.Errorf("%q: the only Jinja that is supported here is {{ username }}", *template)
		}
		*template = spelling.ReplaceAllString(*template, placeholder)
	}
	switch {
	case s.TLS && s.StartTLS:
		return nil, errors.New("set only one of auth.ldap.tls and auth.ldap.starttls")
	case s.searches() && !strings.Contains(s.Filter, placeholder):
		return nil, errors.New("auth.ldap.filter must hold {{ username }}")
	case !s.searches() && !strings.Contains(s.BindDN, placeholder):
		return nil, errors.New("auth.ldap.binddn must hold {{ username }}, or come with auth.ldap.bindpw and auth.ldap.filter")
	}
	if s.URI == "" {
		s.URI = map[bool]string{false: "ldap://", true: "ldaps://"}[s.TLS] + net.JoinHostPort(s.Server, s.Port)
	}
	return s.check, nil
}

// searches says that a user's entry is found by the filter, not named by binddn.
func (s ldapServer) searches() bool {
	return s.BindPW != "" || s.Anonymous && !strings.Contains(s.BindDN, placeholder)
}

// connect tries each URI in turn.
func (s ldapServer) connect() (conn *ldap.Conn, err error) {
	for uri := range strings.FieldsSeq(s.URI) {
		if conn, err = s.dial(uri); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("connecting to %s: %w", s.URI, err)
}

func (s ldapServer) dial(uri string) (*ldap.Conn, error) {
	address, err := url.Parse(uri)
	if err != nil {
		return nil, err
	}
	secure := &tls.Config{ServerName: address.Hostname(), InsecureSkipVerify: s.NoVerify}
	conn, err := ldap.DialURL(uri, ldap.DialWithDialer(&net.Dialer{Timeout: ldapTimeout}), ldap.DialWithTLSConfig(secure))
	if err != nil {
		return nil, err
	}
	conn.SetTimeout(ldapTimeout)
	if s.StartTLS {
		if err := conn.StartTLS(secure); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}

func (s ldapServer) check(ctx context.Context, username, password string) (profile auth.Profile, err error) {
	if strings.Join(strings.Fields(username), " ") != username { // a directory ignores the extra blanks, and permissions would not
		return profile, auth.ErrWrong
	}
	conn, err := s.connect()
	if err != nil {
		return profile, err
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	dn, err := s.find(conn, username)
	if err != nil {
		return profile, err
	}
	if err := conn.Bind(dn, password); err != nil {
		if !ldap.IsErrorAnyOf(err, ldap.ErrorNetwork, ldap.LDAPResultBusy, ldap.LDAPResultUnavailable) {
			err = fmt.Errorf("%w: %w", auth.ErrWrong, err)
		}
		return profile, err
	}
	if err := s.bindForSearch(conn); err != nil {
		return profile, err
	}
	if profile.Groups, err = s.groups(conn, username); err != nil {
		return profile, fmt.Errorf("looking up groups: %w", err)
	}
	profile.Targets, err = s.targets(conn)
	return profile, err
}

func (s ldapServer) bindForSearch(conn *ldap.Conn) error {
	if s.BindPW == "" {
		return nil
	}
	if err := conn.Bind(s.BindDN, s.BindPW); err != nil {
		return fmt.Errorf("binding as %s: %w", s.BindDN, err)
	}
	return nil
}

// find returns the name by which a user binds.
func (s ldapServer) find(conn *ldap.Conn, username string) (string, error) {
	if !s.searches() {
		return strings.ReplaceAll(s.BindDN, placeholder, ldap.EscapeDN(username)), nil
	}
	if err := s.bindForSearch(conn); err != nil {
		return "", err
	}
	entries, err := search(conn, s.BaseDN, s.Scope, fillFilter(s.Filter, username), "1.1") // 1.1 asks for no attributes
	if err != nil {
		return "", err
	}
	if len(entries) != 1 {
		return "", fmt.Errorf("%w: auth.ldap.filter finds %d entries", auth.ErrWrong, len(entries))
	}
	return entries[0].DN, nil
}

func fillFilter(template, username string) string {
	if !strings.HasPrefix(template, "(") {
		template = "(" + template + ")"
	}
	return strings.ReplaceAll(template, placeholder, ldap.EscapeFilter(username))
}

// search takes a base that does not exist for an empty one.
func search(conn *ldap.Conn, base string, scope int, filter string, attributes ...string) ([]*ldap.Entry, error) {
	const pageSize = 500
	found, err := conn.SearchWithPaging(&ldap.SearchRequest{BaseDN: base, Scope: scope, Filter: filter, Attributes: attributes}, pageSize)
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return found.Entries, nil
}
