package api

import (
	"testing"

	"brine/internal/value"
)

func TestFormsAreTypedAsInSalt(t *testing.T) {
	const want = `{'tgt': ['a', 'b'], 'arg': [1, 'x=2'], 'kwarg': {'n': 3}, 'password': '007%', 'fun': 'a b'}`
	if got := value.Repr(parseForm("tgt=a&tgt=b&arg=1&arg=x%3D2&kwarg={n:+3}&blank=&password=007%&fun=a+b")); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzBody(f *testing.F) {
	f.Add("application/x-www-form-urlencoded", "client=local&tgt=*&fun=a&arg=[1]&kwarg={a: 1}")
	f.Add("text/yaml", "{client: runner, fun: a, timeout: 1}")
	f.Fuzz(func(t *testing.T, contentType, text string) {
		if _, err := parseBody(contentType, text); err != nil {
			if status, _ := statusOf(err); status >= 500 {
				t.Errorf("a client's mistake is status %d: %v", status, err)
			}
		}
	})
}
