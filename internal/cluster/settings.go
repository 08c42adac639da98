package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"brine/internal/bind"
	"brine/internal/journal"
	"brine/internal/value"
)

// Settings is the option cluster.
type Settings struct {
	Servers  []string `salt:"servers,required"`
	Name     string   `salt:"name" default:"brine"`
	Member   string   `salt:"member"`
	Replicas int      `salt:"replicas" default:"3"`
	LogSize  int64    `salt:"log_size" default:"2147483648"`

	CAFile          string `salt:"ca_file"`
	CertFile        string `salt:"cert_file"`
	KeyFile         string `salt:"key_file"`
	CredentialsFile string `salt:"credentials_file"`
	User            string `salt:"user"`
	PasswordFile    string `salt:"password_file"`

	// secure is set when the connection must use TLS.
	secure bool
}

// ParseSettings reads the option. id is the member's name unless it gives one.
func ParseSettings(option *value.Dict, id string) (s Settings, err error) {
	if err = bind.Strict(option, &s); err == nil {
		s.Member = cmp.Or(s.Member, id)
		err = cmp.Or(s.check(), s.checkServers())
	}
	if err != nil {
		return s, fmt.Errorf("cluster: %w", err)
	}
	return s, nil
}

func (s *Settings) check() error {
	switch {
	case !isWord(s.Name):
		return fmt.Errorf("name %q may hold only letters, digits, - and _", s.Name)
	case slices.ContainsFunc(strings.Split(s.Member, "."), func(part string) bool { return !isWord(part) }):
		return fmt.Errorf("member %q may hold only letters, digits, -, _ and single dots", s.Member)
	case s.Replicas != 1 && s.Replicas != 3 && s.Replicas != 5:
		return errors.New("replicas must be 1, 3 or 5")
	case s.LogSize < 2*journal.MaxGroupSize:
		return fmt.Errorf("log_size must be at least %d", 2*journal.MaxGroupSize)
	case (s.CertFile == "") != (s.KeyFile == ""):
		return errors.New("cert_file and key_file go together")
	case (s.User == "") != (s.PasswordFile == ""):
		return errors.New("user and password_file go together")
	}
	return nil
}

func isWord(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return text != "" && len(text) <= 64 && strings.Trim(text, allowed) == ""
}

func (s *Settings) checkServers() error {
	if len(s.Servers) == 0 {
		return errors.New("servers names no server")
	}
	for i, server := range s.Servers {
		address, err := url.Parse(server)
		if err != nil || address.Hostname() == "" || address.Scheme != "nats" && address.Scheme != "tls" || strings.ContainsAny(server, ",@") {
			return fmt.Errorf("server %d must have the form tls://host:port or nats://host:port, without a password", i+1)
		}
		s.secure = s.secure || address.Scheme == "tls"
		ip, _ := netip.ParseAddr(address.Hostname())
		switch {
		case ip.IsLoopback() || address.Hostname() == "localhost":
		case address.Scheme != "tls":
			return fmt.Errorf("%s is not on loopback, so it needs TLS: write tls://%s", server, address.Host)
		case s.CertFile == "" && s.CredentialsFile == "" && s.User == "":
			return fmt.Errorf("%s is not on loopback, so it needs cert_file, credentials_file or user", server)
		}
	}
	return nil
}

// subject returns one of the cluster's subjects.
func (s *Settings) subject(rest string) string { return s.Name + "." + rest }

// connectOptions reads the files that the settings name.
func (s *Settings) connectOptions() (nats.Options, error) {
	opts := nats.GetDefaultOptions()
	opts.Servers, opts.Name, opts.InboxPrefix = s.Servers, s.Member, s.subject("inbox")
	opts.Timeout, opts.PingInterval, opts.FlusherTimeout = attemptTimeout, attemptTimeout, attemptTimeout
	// Nothing is kept back for a reconnection: whoever sent it tries again.
	opts.MaxReconnect, opts.ReconnectWait, opts.ReconnectBufSize = -1, retryPause, -1
	// Only the listed servers have passed checkServers.
	chosen := []nats.Option{nats.IgnoreDiscoveredServers(), nats.ReconnectJitter(retryPause, retryPause)}
	if s.secure {
		chosen = append(chosen, nats.Secure())
	}
	if s.CAFile != "" {
		chosen = append(chosen, nats.RootCAs(s.CAFile))
	}
	if s.CertFile != "" {
		chosen = append(chosen, nats.ClientCert(s.CertFile, s.KeyFile))
	}
	if s.CredentialsFile != "" {
		chosen = append(chosen, nats.UserCredentials(s.CredentialsFile))
	}
	if s.User != "" {
		password, err := os.ReadFile(s.PasswordFile)
		if err != nil {
			return opts, err
		}
		chosen = append(chosen, nats.UserInfo(s.User, strings.TrimRight(strings.TrimPrefix(string(password), "\ufeff"), "\r\n")))
	}
	for _, option := range chosen {
		if err := option(&opts); err != nil {
			return opts, err
		}
	}
	return opts, nil
}

// The cluster's times.
const (
	// heartbeat is the longest that a member goes without writing.
	heartbeat = 500 * time.Millisecond
	// lease is how long a member may be silent while another can write.
	lease = 5 * time.Second
	// patience is how long a member waits for a log that does not move. It covers two of JetStream's elections.
	patience       = 20 * time.Second
	attemptTimeout = 2 * time.Second
	retryPause     = 100 * time.Millisecond
)
