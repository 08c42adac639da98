package api

import (
	"cmp"
	"crypto/subtle"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"brine/internal/auth"
	"brine/internal/client"
	"brine/internal/value"
)

const (
	// eventHeader carries the number of a webhook's event, which reactor.trace takes.
	eventHeader = "X-Salt-Event"
	maxHookTag  = 1024
	mask        = "**********"
)

func (s *Server) hook(w http.ResponseWriter, r *http.Request) error {
	token := s.tokenOf(r)
	master, open := s.as(auth.Credentials{Token: token}), s.rest.OpenHook
	if s.rest.HookSecret != "" {
		open = subtle.ConstantTimeCompare([]byte(r.Header.Get(s.rest.HookSecretHeader)), []byte(s.rest.HookSecret)) == 1
	}
	if open {
		master = client.Client{SockDir: s.cfg.SockDir}
	} else if token == "" || !isSmall(r) { // the master checks a small one's token when it fires
		if _, _, err := s.signedIn(r, token); err != nil {
			return err
		}
	}
	tag := strings.TrimSuffix("salt/netapi/hook/"+r.PathValue(tailValue), "/")
	if len(tag) > maxHookTag || !utf8.ValidString(tag) || strings.ContainsFunc(tag, unicode.IsControl) {
		return problem(http.StatusBadRequest, "The path must be at most %d bytes of printable text.", maxHookTag)
	}
	sent, err := s.readBody(w, r, s.rest.MaxBody)
	if err := cmp.Or(err, checkAccept(r)); err != nil {
		return err
	}
	seq, err := s.hooks.Fire(r.Context(), master, client.FireRequest{Tag: tag, Data: s.hookData(r, sent, token)})
	if err != nil {
		return err
	}
	w.Header().Set(eventHeader, strconv.FormatInt(seq, 10))
	return reply(w, r, http.StatusOK, value.DictOf("success", true))
}

// hookData is the event, without the credentials that came with the request.
func (s *Server) hookData(r *http.Request, sent body, token string) *value.Dict {
	if !value.Truth(sent.data) {
		sent.data = value.NewDict(0)
	}
	if post, _ := sent.data.(*value.Dict); post.Has("eauth") && post.Has("password") {
		post.Set("password", mask)
		sent.text = ""
	}
	headers := value.DictOf("Remote-Addr", remoteIP(r), "Host", r.Host)
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		switch {
		case headers.Has(name): // a client must not name its own address
		case isCredential(name) || strings.EqualFold(name, s.rest.HookSecretHeader):
			headers.Set(name, mask)
		default:
			headers.Set(name, strings.ToValidUTF8(strings.Join(r.Header[name], ", "), "\ufffd"))
		}
	}
	var data any = value.DictOf("body", sent.text, "post", sent.data, "headers", headers)
	const tooShortToTell = 8
	for _, secret := range []string{token, s.rest.HookSecret} {
		if len(secret) >= tooShortToTell && strings.Contains(sent.text, secret) {
			data = value.MapLeaves(data, func(leaf any) any {
				if text, ok := leaf.(string); ok {
					return strings.ReplaceAll(text, secret, mask)
				}
				return leaf
			})
		}
	}
	return data.(*value.Dict)
}

// isCredential goes by a header's name. A signature of the body is none: reactions check it.
func isCredential(header string) bool {
	name := strings.ToLower(header)
	if name == "x-event-key" || strings.HasSuffix(name, "idempotency-key") || strings.Contains(name, "signature") {
		return false // the first is the kind of a Bitbucket event
	}
	contains := func(word string) bool { return strings.Contains(name, word) }
	return strings.HasSuffix(name, "key") || strings.HasSuffix(name, "auth") ||
		slices.ContainsFunc([]string{"authoriz", "authentic", "cookie", "token", "secret", "passw", "credential", "session", "jwt"}, contains)
}
