package eauth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"brine/internal/auth"
	"brine/internal/codec"
	"brine/internal/config"
	"brine/internal/host/web"
	"brine/internal/value"
)

// rest posts the credentials to a URL. Status 200 admits the user, and a JSON list in the body adds permissions.
func rest(cfg *config.Master, section *value.Dict) (auth.Method, error) {
	var settings struct {
		URL string `salt:"^url,required"`
	}
	if err := readSettings(section, &settings); err != nil {
		return nil, err
	}
	options := web.OptionsOf(cfg.Files)
	options.MaxBody = 1 << 20
	client, err := options.Client()
	if err != nil {
		return nil, err
	}
	// A redirect usually leads to a login page, whose 200 would admit anyone.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return func(ctx context.Context, username, password string) (profile auth.Profile, err error) {
		form := url.Values{"username": {username}, "password": {password}}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, settings.URL, strings.NewReader(form.Encode()))
		if err != nil {
			return profile, err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := client.Do(request)
		if err != nil {
			return profile, err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return profile, fmt.Errorf("%w: the service answered with status %d", auth.ErrWrong, response.StatusCode)
		}
		var body strings.Builder
		if err := options.CopyBody(&body, response); err != nil {
			return profile, err
		}
		granted, _ := codec.LoadJSON(body.String()) // any other body grants nothing
		profile.Granted, _ = granted.(*value.List)
		return profile, nil
	}, nil
}
