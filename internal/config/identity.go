package config

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"brine/internal/host/atomicfile"
	"brine/internal/host/netif"
	"brine/internal/value"
)

// Identity says how a minion without an id option is named.
type Identity struct {
	IDCaching    bool   `salt:"minion_id_caching" default:"True"`
	IDLowercase  bool   `salt:"minion_id_lowercase"`
	AppendDomain string `salt:"append_domain"`
	// IDRemoveDomain is True for any domain, or the one to remove.
	IDRemoveDomain any `salt:"minion_id_remove_domain" default:"False"`

	guessed bool
}

func (m *Minion) idFile() string { return m.Rooted("etc/salt/minion_id") }

func (m *Minion) identify() error {
	if m.ID != "" {
		return nil
	}
	if m.IDCaching {
		text, err := os.ReadFile(m.idFile())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("reading the minion's id: %w", err)
		}
		line, _, _ := strings.Cut(strings.TrimPrefix(string(text), "\ufeff"), "\n")
		m.ID = strings.TrimSpace(line)
	}
	if m.ID == "" || m.ID == "localhost" {
		m.ID, m.guessed = m.shorten(hostID()), true
	}
	if m.AppendDomain != "" && !strings.HasSuffix(m.ID, m.AppendDomain) && !strings.HasSuffix(m.ID, ".") {
		m.ID += "." + m.AppendDomain
	}
	return nil
}

func (i Identity) shorten(name string) string {
	if i.IDLowercase {
		name = strings.ToLower(name)
	}
	if domain, ok := i.IDRemoveDomain.(string); ok {
		if strings.HasSuffix(strings.ToLower(name), "."+strings.ToLower(domain)) {
			return name[:len(name)-len(domain)-1]
		}
	} else if value.Truth(i.IDRemoveDomain) {
		name, _, _ = strings.Cut(name, ".")
	}
	return name
}

// RememberID keeps a guessed id, so that a later change of host name does not make a new minion.
func (m *Minion) RememberID() error {
	if !m.guessed || !m.IDCaching {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(m.idFile()), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(m.idFile(), []byte(m.ID), atomicfile.Options{Perm: 0o644})
}

// hostID is the machine's full name, or else its first address that is not loopback.
func hostID() string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	host, _ := os.Hostname()
	for _, name := range []string{netif.FQDN(ctx, net.DefaultResolver, host), host} {
		if name != "" && !strings.HasPrefix(name, "localhost") && !strings.HasPrefix(name, "ip6-") {
			return name
		}
	}
	interfaces, _ := netif.Interfaces()
	for _, ip := range netif.IPs(interfaces, netif.IPv4) {
		if !ip.IsLoopback() {
			return ip.String()
		}
	}
	return "localhost"
}
