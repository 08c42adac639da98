package eauth

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tg123/go-htpasswd"

	"brine/internal/auth"
	"brine/internal/config"
	"brine/internal/fileserver"
	"brine/internal/value"
)

type passwordFile struct {
	Path          string `salt:"^filename,required"`
	Type          string `salt:"^filetype" default:"text"`
	Hash          string `salt:"^hashtype" default:"plaintext"`
	Separator     string `salt:"^field_separator" default:":"`
	UsernameField int    `salt:"^username_field" default:"1"`
	PasswordField int    `salt:"^password_field" default:"2"`
	Realm         string `salt:"^realm"`
}

func file(_ *config.Master, section *value.Dict) (auth.Method, error) {
	var f passwordFile
	if err := readSettings(section, &f); err != nil {
		return nil, err
	}
	switch f.Type {
	case "text":
		if f.UsernameField < 1 || f.PasswordField < 1 || f.Separator == "" {
			return nil, errors.New("fields count from 1, and need a separator")
		}
		if _, err := f.digest(""); err != nil {
			return nil, fmt.Errorf("^hashtype: %w", err)
		}
	case "htpasswd":
		f.Separator, f.UsernameField, f.PasswordField = ":", 1, 2
	case "htdigest":
		f.Separator, f.UsernameField, f.PasswordField = ":", 1, 3
		if f.Realm == "" {
			return nil, errors.New("htdigest needs ^realm")
		}
	default:
		return nil, fmt.Errorf("^filetype is %q, and must be text, htpasswd or htdigest", f.Type)
	}
	return func(_ context.Context, username, password string) (auth.Profile, error) {
		return auth.Profile{}, f.check(username, password)
	}, nil
}

// check reads the file each time, so that an edit counts at once.
func (f passwordFile) check(username, password string) error {
	text, err := os.ReadFile(f.Path)
	if err != nil {
		return err
	}
	stored, found := f.lookUp(string(text), username)
	switch {
	case !found:
		return auth.ErrWrong
	case f.Type == "htpasswd":
		return checkHtpasswd(stored, password)
	case f.Type == "htdigest":
		sum := md5.Sum([]byte(username + ":" + f.Realm + ":" + password))
		return compare(stored, hex.EncodeToString(sum[:]))
	}
	digest, err := f.digest(password)
	if err != nil {
		return err
	}
	return compare(stored, digest)
}

func (f passwordFile) lookUp(text, username string) (stored string, found bool) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		fields := strings.Split(line, f.Separator)
		if strings.HasPrefix(line, "#") || len(fields) < max(f.UsernameField, f.PasswordField) {
			continue
		}
		if fields[f.UsernameField-1] == username && (f.Type != "htdigest" || fields[1] == f.Realm) {
			return fields[f.PasswordField-1], true
		}
	}
	return "", false
}

func (f passwordFile) digest(password string) (string, error) {
	if f.Hash == "plaintext" {
		return password, nil
	}
	hash, err := fileserver.NewHash(f.Hash)
	if err != nil {
		return "", err
	}
	hash.Write([]byte(password))
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func checkHtpasswd(stored, password string) error {
	parsers := []htpasswd.PasswdParser{htpasswd.AcceptMd5, htpasswd.AcceptSha, htpasswd.AcceptBcrypt, htpasswd.AcceptSsha, htpasswd.AcceptCryptSha}
	for _, parse := range parsers {
		hashed, err := parse(stored)
		switch {
		case err != nil: // its text would quote the hash
			return errors.New("the user's entry in the htpasswd file is malformed")
		case hashed != nil && hashed.MatchesPassword(password):
			return nil
		case hashed != nil:
			return auth.ErrWrong
		}
	}
	// Taken for plain text, a hash of an unknown kind would itself be the password.
	const desCryptLength = 13
	if len(stored) == desCryptLength || strings.IndexAny(stored, "${!*") == 0 {
		return fmt.Errorf("%w: the user's entry in the htpasswd file is locked or of an unsupported kind", auth.ErrWrong)
	}
	return compare(stored, password)
}
