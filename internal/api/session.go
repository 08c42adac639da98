package api

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strings"

	"brine/internal/auth"
	"brine/internal/bind"
	"brine/internal/client"
	"brine/internal/value"
)

const (
	tokenHeader   = "X-Auth-Token"
	sessionCookie = "session_id"
)

func remoteIP(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// as returns the master as it answers to these credentials. Empty ones get nothing.
func (s *Server) as(credentials auth.Credentials) client.Client {
	return client.Client{SockDir: s.cfg.SockDir, Credentials: &credentials}
}

func (s *Server) tokenOf(r *http.Request) string {
	if token := r.Header.Get(tokenHeader); token != "" {
		return token
	}
	if cookie, err := r.Cookie(sessionCookie); err == nil && s.trustsPage(r) {
		return cookie.Value
	}
	return ""
}

// signedIn returns the master as it answers to a token that it has just vouched for.
func (s *Server) signedIn(r *http.Request, token string) (client.Client, auth.Session, error) {
	master := s.as(auth.Credentials{Token: token})
	if token == "" {
		return master, auth.Session{}, problem(http.StatusUnauthorized, "Please log in")
	}
	session, err := master.Session(r.Context(), client.SessionRequest{Act: client.Identify})
	return master, session, err
}

// credentialsIn reads the token or the password in a chunk.
func (s *Server) credentialsIn(r *http.Request, chunk *value.Dict) (auth.Credentials, error) {
	text := func(key string) string { // YAML reads a password of digits as a number
		if chunk.Get(key) == nil {
			return ""
		}
		return value.Str(chunk.Get(key))
	}
	if token := text("token"); token != "" {
		return auth.Credentials{Token: token}, nil
	}
	given := auth.Credentials{Eauth: text("eauth"), Username: text("username"), Password: text("password"), Origin: remoteIP(r)}
	if !s.mayLogInFrom(given.Username, given.Origin) {
		return given, problem(http.StatusUnauthorized, "Could not authenticate using provided credentials")
	}
	return given, nil
}

// mayLogInFrom applies api_acl. A name in another case counts as the listed one, as it does for a directory.
func (s *Server) mayLogInFrom(username, address string) bool {
	users := s.rest.ACL.Users
	key := "*"
	for name := range users.Named() {
		if key != username && strings.EqualFold(name, username) {
			key = name
		}
	}
	allowed, isList := users.Get(key).(*value.List)
	if !isList {
		allowed = value.ListOf(users.Get(key))
	}
	return users.Len() == 0 || allowed.Contains("*") || allowed.Contains(address)
}

func (s *Server) issue(r *http.Request, chunk *value.Dict) (auth.Session, error) {
	chunk.Delete("token")
	credentials, err := s.credentialsIn(r, chunk)
	if err != nil {
		return auth.Session{}, err
	}
	lifetime, _ := bind.Duration(chunk.Get("token_expire")) // a wish, which may go unheard
	return s.as(credentials).Session(r.Context(), client.SessionRequest{Act: client.Login, Lifetime: lifetime})
}

func (s *Server) askForLogin(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("WWW-Authenticate", "Session")
	return reply(w, r, http.StatusOK, value.DictOf("status", nil, "return", "Please log in"))
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) error {
	chunks, err := s.readChunks(w, r, smallBody)
	if err != nil || len(chunks) == 0 {
		return cmp.Or(err, problem(http.StatusUnauthorized, "No authentication credentials given"))
	}
	session, err := s.issue(r, chunks[0])
	if err != nil {
		return err
	}
	w.Header().Set(tokenHeader, session.Token)
	s.setCookie(w, r, session.Token, int(session.Expire-session.Start)+1)
	return reply(w, r, http.StatusOK, returning(value.DictOf("token", session.Token, "expire", session.Expire, "start", session.Start,
		"user", session.Name, "eauth", session.Eauth, "perms", shownPermissions(session.Perms))))
}

// setCookie does nothing for a foreign page, which could otherwise log its visitor in as someone else.
func (s *Server) setCookie(w http.ResponseWriter, r *http.Request, token string, seconds int) {
	if s.trustsPage(r) {
		http.SetCookie(w, &http.Cookie{
			Name: sessionCookie, Value: token, Path: "/", MaxAge: seconds, HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
		})
	}
}

// shownPermissions are sorted and distinct, with names first. None are an empty mapping, as in Salt.
func shownPermissions(perms *value.List) any {
	if perms.Len() == 0 {
		return value.NewDict(0)
	}
	key := func(permission any) string {
		if name, plain := permission.(string); plain {
			return "0" + name
		}
		return "1" + value.Repr(permission)
	}
	sorted := slices.SortedFunc(slices.Values(perms.Items()), func(a, b any) int { return cmp.Compare(key(a), key(b)) })
	return value.ListFrom(slices.CompactFunc(sorted, value.Equal))
}

func (s *Server) logout(w http.ResponseWriter, r *http.Request) error {
	master := s.as(auth.Credentials{Token: s.tokenOf(r)})
	if _, err := master.Session(r.Context(), client.SessionRequest{Act: client.Logout}); err != nil {
		return err
	}
	s.setCookie(w, r, "", -1)
	return reply(w, r, http.StatusOK, value.DictOf("return", "Your token has been cleared"))
}

func (s *Server) makeTokens(w http.ResponseWriter, r *http.Request) error {
	chunks, err := s.readChunks(w, r, smallBody)
	if err != nil {
		return err
	}
	tokens := value.NewList(len(chunks))
	for _, chunk := range chunks {
		if !chunk.Has("username") || !chunk.Has("password") || !chunk.Has("eauth") {
			return problem(http.StatusBadRequest, `Require "username", "password", and "eauth" params`)
		}
		session, err := s.issue(r, chunk)
		if err != nil {
			return err
		}
		tokens.Append(session.Public())
	}
	return reply(w, r, http.StatusOK, tokens)
}
