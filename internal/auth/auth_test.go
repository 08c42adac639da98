package auth

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"brine/internal/config"
	"brine/internal/value"
)

type memory map[string]any

func (m memory) Get(key string) (any, error) { return m[key], nil }

func (m memory) Put(_ context.Context, key string, record any, _ time.Time) error {
	m[key] = record
	return nil
}

func (m memory) Delete(_ context.Context, key string) error {
	delete(m, key)
	return nil
}

func newService() *Service {
	rules := value.DictOf("*", value.ListOf("test.ping"))
	cfg := &config.Access{TokenExpire: time.Hour, ExternalAuth: value.DictOf("fake", rules), TokenExpireOverride: value.DictOf("fake", value.ListOf("ann"))}
	method := func(_ context.Context, _, password string) (Profile, error) {
		if password != "right" {
			return Profile{}, ErrWrong
		}
		return Profile{}, nil
	}
	return New(cfg, map[string]Method{"fake": method}, memory{}, slog.New(slog.DiscardHandler))
}

func TestTokensExpireAndFollowTheConfiguration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService()
		issue := func(name string) string {
			session, err := s.Issue(t.Context(), Session{Name: name, Eauth: "fake"}, 2*time.Hour)
			if err != nil {
				t.Fatal(err)
			}
			return session.Token
		}
		expect := func(token string, valid bool) {
			t.Helper()
			if _, err := s.Resume(token); (err == nil) != valid {
				t.Errorf("valid should be %v: %v", valid, err)
			}
		}
		ann, bob := issue("ann"), issue("bob")
		expect(bob, true)
		expect(keyOf(bob), false)
		time.Sleep(time.Hour)
		expect(bob, false)
		expect(ann, true)
		s.cfg.ExternalAuth.Dict("fake").Delete("*")
		expect(ann, false)
	})
}

func TestGuessingIsSlowedWithoutLockingOutRegulars(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService()
		try := func(origin, name, password string) error {
			_, err := s.Authenticate(t.Context(), Credentials{Eauth: "fake", Username: name, Password: password, Origin: origin})
			return err
		}
		expect := func(origin, name string, throttled bool) {
			t.Helper()
			if err := try(origin, name, "right"); Refused(err, Throttled) != throttled {
				t.Errorf("%s at %s: %v", name, origin, err)
			}
		}
		expect("proxy", "ann", false)
		for i := range 100 {
			_ = try("proxy", fmt.Sprint("user", i), "guess")
			_ = try(fmt.Sprint("bot", i), "ann", "guess")
			_ = try(fmt.Sprintf("2001:db8::%x", i), "Cy", "guess")
		}
		expect("proxy", "ann", false)
		expect("proxy", "bob", true)
		expect("elsewhere", "ann", true)
		expect("2001:db8::ffff", "cy", true)
		expect("elsewhere", "cy", false)
		time.Sleep(time.Minute)
		expect("proxy", "bob", false)
	})
}
