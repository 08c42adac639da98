package render

import (
	"cmp"
	"net"
	"time"

	"brine/internal/jinja"
	"brine/internal/value"
)

// dnsCheck gives a name's address, preferring one at which the port answers.
func dnsCheck(c *jinja.Call) any {
	const connectTimeout = 2 * time.Second
	network := "ip"
	if c.Args[3] != nil && !c.Bool(3) {
		network = "ip4"
	}
	addresses, err := net.DefaultResolver.LookupNetIP(c.Context(), network, c.Text(0))
	if err != nil {
		c.Fail("DNS lookup or connection check of '%s' failed.", c.Text(0))
	}
	chosen := ""
	for _, address := range addresses {
		host := address.Unmap().String()
		if address.Unmap().Is6() {
			host = "[" + host + "]"
		}
		chosen = cmp.Or(chosen, host)
		conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(c.Context(), "tcp", host+":"+value.Str(c.Args[1]))
		if err == nil {
			_ = conn.Close() // nothing was written
			return host
		}
	}
	return chosen
}
