package master

import (
	"fmt"
	"strings"
	"testing"

	"brine/internal/value"
)

func (s *site) inClear(cmd, load string) string {
	return value.Repr(minionSide{s.Master}.Clear(s.t.Context(), cmd, s.dict(load), true))
}

func (s *site) tokenOfAnn(lifetime string) string {
	return s.dict(s.inClear("mk_token", "{eauth: sharedsecret, username: ann, password: open, token_expire: "+lifetime+"}")).Text("token")
}

func TestEveryKindOfCommandNeedsALiveToken(t *testing.T) {
	s := newSite(t, "sharedsecret: open\ntoken_expire_user_override: true\nexternal_auth: {sharedsecret: {ann: ['.*', '@runner', '@wheel']}, pki: {ann: ['.*']}}\n")
	for credentials, admitted := range map[string]bool{
		"token: '" + s.tokenOfAnn("3600") + "'":     true,
		"token: '" + s.tokenOfAnn("0.000001") + "'": false,
		"token: ../../master":                       false,
		"eauth: sharedsecret, username: ann":        false,
		"eauth: pki, username: ann, password: x":    false,
		"key: ''":                                   false,
	} {
		for cmd, load := range map[string]string{
			"publish": "{tgt: web1, fun: test.ping, kwargs: {%s}}", "runner": "{fun: test.arg, %s}", "wheel": "{fun: key.list_all, %s}",
		} {
			if reply := s.inClear(cmd, fmt.Sprintf(load, credentials)); strings.Contains(reply, "AuthenticationError") == admitted {
				t.Errorf("%s with %s: %.200s", cmd, credentials, reply)
			}
		}
	}
}

func TestAPermissionForNobodyPermitsNothing(t *testing.T) {
	s := newSite(t, "sharedsecret: open\nexternal_auth: {sharedsecret: {ann: [{'ghost*': ['.*']}, {'not G@role:db': ['.*']}]}}\n")
	token := s.tokenOfAnn("0")
	for _, tgt := range []string{"'*'", "web1", "nobody"} {
		if reply := s.inClear("publish", "{tgt: "+tgt+", fun: test.ping, kwargs: {token: '"+token+"'}}"); !strings.Contains(reply, "AuthorizationError") {
			t.Errorf("%s: %s", tgt, reply)
		}
	}
}
