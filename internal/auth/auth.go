// Package auth establishes who a user of the master is: it checks passwords
// through a Method, slows down guessing, keeps tokens and finds permissions.
package auth

import (
	"context"
	"errors"
	"time"

	"brine/internal/value"
)

// Credentials are a token, or else a way to log in with a name and a password.
type Credentials struct {
	Token    string `salt:"token,omitempty"`
	Eauth    string `salt:"eauth,omitempty"`
	Username string `salt:"username,omitempty"`
	Password string `salt:"password,omitempty"`
	// Origin is where they came from, such as an address. Failures are counted by it.
	Origin string `salt:"origin,omitempty"`
}

// Session is an authenticated user. One that came by password has no token and no times.
type Session struct {
	// Start and Expire are seconds since 1970.
	Start  float64 `salt:"start"`
	Expire float64 `salt:"expire"`
	Name   string  `salt:"name"`
	Eauth  string  `salt:"eauth"`
	Token  string  `salt:"token"`
	Profile
	// Perms are all of the user's permissions.
	Perms *value.List `salt:"perms,omitempty"`
}

// Public is what Salt tells of a token.
func (s Session) Public() *value.Dict {
	public := value.DictOf("start", s.Start, "expire", s.Expire, "name", s.Name, "eauth", s.Eauth, "token", s.Token)
	if len(s.Groups) > 0 {
		public.Set("groups", value.ListFrom(s.Groups))
	}
	return public
}

// ExpiresAt is Expire as a time.
func (s Session) ExpiresAt() time.Time { return time.UnixMilli(int64(s.Expire * 1000)) }

// Profile is what a Method knows of a user.
type Profile struct {
	Groups []string `salt:"groups,omitempty"`
	// Granted are permissions beyond those in the configuration.
	Granted *value.List `salt:"granted,omitempty"`
	// Targets gives the meaning of targets that only the method understands, as compound expressions.
	Targets *value.Dict `salt:"targets,omitempty"`
}

// Method checks a password. Any error but ErrWrong means that it could not tell.
type Method func(ctx context.Context, username, password string) (Profile, error)

// ErrWrong is an unknown user, a wrong password or a locked account.
var ErrWrong = errors.New("wrong name or password")

// Reason is why a request was refused.
type Reason string

// The reasons. The first two are the names of Salt's errors.
const (
	Unauthenticated Reason = "AuthenticationError"
	Forbidden       Reason = "AuthorizationError"
	Invalid         Reason = "SaltInvocationError"
	Throttled       Reason = "TooManyFailures"
	Unavailable     Reason = "Unavailable"
)

// Refusal is an error whose text is fit for the refused.
type Refusal struct {
	Reason  Reason `salt:"name"`
	Message string `salt:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Refused reports whether err is a Refusal for this reason.
func Refused(err error, reason Reason) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Reason == reason
}
