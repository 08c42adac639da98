package runner

import (
	"slices"
	"strings"

	"brine/internal/value"
)

// Mask stands in for a secret.
const Mask = "**********"

// confidential says that a run's arguments and result are credentials, which are never recorded.
func (s Spec) confidential() bool { return strings.HasPrefix(s.Fun, "auth.") }

// Conceal masks the private keys and passwords in a mutable value, before it is recorded.
func Conceal(v any) any {
	return mask(v, func(key string, item any) bool {
		text, _ := item.(string)
		return key == "password" || strings.HasPrefix(text, "-----BEGIN ") && strings.Contains(text, "PRIVATE KEY-----")
	})
}

// PublicOptions returns a copy of the master's options with their secrets masked.
func PublicOptions(opts *value.Dict) *value.Dict {
	return mask(value.Clone(opts), func(key string, item any) bool {
		words := strings.FieldsFunc(strings.ToLower(key), func(r rune) bool { return r == '_' || r == '.' || r == '-' })
		_, isText := item.(string)
		_, isNumber := item.(int64)
		return len(words) > 0 && (isText || isNumber) && value.Truth(item) && (secretWord(words[len(words)-1]) || namesKey(key, words))
	}).(*value.Dict)
}

func secretWord(word string) bool {
	return slices.Contains([]string{"pass", "passwd", "password", "passphrase", "bindpw", "secret", "sharedsecret", "token", "apikey"}, word)
}

// namesKey tells s3.key and api_key from the path of a key, such as ssl_key.
func namesKey(key string, words []string) bool {
	return words[len(words)-1] == "key" && (strings.Contains(key, ".") || slices.ContainsFunc(words, func(word string) bool {
		return secretWord(word) || word == "api" || word == "access" || word == "private"
	}))
}

func mask(v any, secret func(key string, item any) bool) any {
	switch v := v.(type) {
	case *value.Dict:
		for key, item := range v.All() {
			if secret(value.Str(key), item) {
				v.Set(key, Mask)
			} else {
				mask(item, secret)
			}
		}
	case *value.List:
		for _, item := range v.Items() {
			mask(item, secret)
		}
	}
	return v
}
