package user

import (
	"testing"

	"brine/internal/value"
)

// The expected hashes are those of openssl passwd.
func TestShaCrypt(t *testing.T) {
	for id, want := range map[string]string{
		"5": "$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5",
		"6": "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1",
	} {
		if got, err := hashLike(t.Context(), "!$"+id+"$saltstring$other", "Hello world!"); got != want || err != nil {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestPasswordChanges(t *testing.T) {
	for _, c := range []struct {
		hash string
		args presentArgs
		want string
	}{
		{"old", presentArgs{Password: "new", EnforcePassword: true}, "{'passwd': 'XXX-REDACTED-XXX'}"},
		{"old", presentArgs{Password: "new"}, "{}"},
		{"!", presentArgs{Password: "new"}, "{'passwd': 'XXX-REDACTED-XXX'}"},
		{"!new", presentArgs{Password: "new", EnforcePassword: true, PasswordLock: new(true)}, "{}"},
		{"!old", presentArgs{PasswordLock: new(false)}, "{'password_lock': False}"},
		{"!", presentArgs{PasswordLock: new(false)}, "{}"},
		{"!!", presentArgs{PasswordLock: new(false)}, "{}"},
		{"!!", presentArgs{Password: "new"}, "{'passwd': 'XXX-REDACTED-XXX'}"},
		{"!!new", presentArgs{Password: "new", EnforcePassword: true, PasswordLock: new(true)}, "{}"},
		{"!", presentArgs{EmptyPassword: true, PasswordLock: new(true)}, "{}"},
		{"old", presentArgs{Maxdays: new(99999), Expire: new(0), Inactdays: new(3)}, "{'inactdays': 3}"},
	} {
		u := update{wanted: value.NewDict(0)}
		u.comparePassword(c.args, findShadow("adam:x:::::::\nada:"+c.hash+":19000:0:99999:7:::\n", "ada"))
		if got := u.wanted.String(); got != c.want {
			t.Errorf("%s, %+v: got %s", c.hash, c.args, got)
		}
	}
}
