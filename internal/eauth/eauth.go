// Package eauth holds the ways to log in that external_auth can name, one in each file.
package eauth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"brine/internal/auth"
	"brine/internal/bind"
	"brine/internal/config"
	"brine/internal/value"
)

// Methods returns the method of each system in external_auth, and a warning for each system that Brine lacks.
func Methods(cfg *config.Master) (methods map[string]auth.Method, warnings []string, err error) {
	makers := map[string]func(*config.Master, *value.Dict) (auth.Method, error){
		"file": file, "ldap": directory, "pam": pam, "rest": rest, "sharedsecret": sharedSecret,
	}
	methods = map[string]auth.Method{}
	for name := range cfg.ExternalAuth.Named() {
		maker := makers[name]
		if maker == nil {
			warnings = append(warnings, fmt.Sprintf("external_auth: Brine does not support %s, so nobody can log in by it", name))
			continue
		}
		if methods[name], err = maker(cfg, cfg.ExternalAuth.Dict(name)); err != nil {
			return nil, nil, fmt.Errorf("external_auth: %s: %w", name, err)
		}
	}
	return methods, warnings, nil
}

// readSettings binds the keys that begin with ^.
func readSettings(section *value.Dict, into any) error {
	settings := value.NewDict(0)
	for key, item := range section.Named() {
		if strings.HasPrefix(key, "^") {
			settings.Set(key, item)
		}
	}
	return bind.Strict(settings, into)
}

// compare takes a time that tells nothing of the secret, not even its length.
func compare(secret, given string) error {
	a, b := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(given))
	if subtle.ConstantTimeCompare(a[:], b[:]) != 1 {
		return auth.ErrWrong
	}
	return nil
}

func sharedSecret(cfg *config.Master, _ *value.Dict) (auth.Method, error) {
	if cfg.SharedSecret == "" {
		return nil, errors.New("the option sharedsecret is not set")
	}
	return func(_ context.Context, _, password string) (auth.Profile, error) {
		return auth.Profile{}, compare(cfg.SharedSecret, password)
	}, nil
}
