package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"brine/internal/fn"
	"brine/internal/host/netif"
	"brine/internal/host/run"
	"brine/internal/value"
)

func hostname(context.Context, fn.Call, fn.None) (string, error) { return os.Hostname() }

func fqdn(ctx context.Context, _ fn.Call, _ fn.None) (string, error) {
	name, err := os.Hostname()
	return netif.FQDN(ctx, net.DefaultResolver, name), err
}

func fqdns(ctx context.Context, _ fn.Call, _ fn.None) (*value.Dict, error) {
	all, err := netif.Interfaces()
	return value.DictOf("fqdns", netif.FQDNs(ctx, net.DefaultResolver, all)), err
}

type connectArgs struct {
	Host    string        `salt:"host,required"`
	Port    uint16        `salt:"port"`
	Proto   string        `salt:"proto" default:"tcp" doc:"tcp, or udp, which must answer a datagram."`
	Timeout time.Duration `salt:"timeout" default:"5"`
	Family  string        `salt:"family" doc:"ipv4 or ipv6."`
}

func connect(ctx context.Context, _ fn.Call, a connectArgs) (*value.Dict, error) {
	answer := func(result bool, format string, args ...any) (*value.Dict, error) {
		return value.DictOf("result", result, "comment", fmt.Sprintf(format, args...)), nil
	}
	switch {
	case a.Host == "":
		return answer(false, "Required argument, host, is missing.")
	case a.Port == 0:
		return answer(false, "Required argument, port, is missing.")
	case a.Proto != "udp":
		a.Proto = "tcp"
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip"+map[string]string{"ipv4": "4", "ipv6": "6"}[a.Family], a.Host)
	if err != nil || len(ips) == 0 {
		return answer(false, "Unable to resolve host %s on %s port %d", a.Host, a.Proto, a.Port)
	}
	ip := ips[0].Unmap()
	if reach(ctx, a.Proto, netip.AddrPortFrom(ip, a.Port)) != nil {
		return answer(false, "Unable to connect to %s (%s) on %s port %d", a.Host, ip, a.Proto, a.Port)
	}
	return answer(true, "Successfully connected to %s (%s) on %s port %d", a.Host, ip, a.Proto, a.Port)
}

func reach(ctx context.Context, proto string, address netip.AddrPort) error {
	conn, err := new(net.Dialer).DialContext(ctx, proto, address.String())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if proto == "udp" {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if _, err = conn.Write([]byte("ping")); err == nil {
			_, err = conn.Read(make([]byte, 255))
		}
	}
	return err
}

type pingArgs struct {
	Host    string `salt:"host,required"`
	Timeout int    `salt:"timeout" doc:"Seconds to wait for each answer."`
	Boolean bool   `salt:"return_boolean" doc:"Give True or False instead of the output."`
}

func ping(ctx context.Context, _ fn.Call, a pingArgs) (any, error) {
	argv := []string{"ping", "-c", "4"}
	if a.Timeout > 0 {
		argv = append(argv, "-W", strconv.Itoa(a.Timeout))
	}
	result, err := runOn(ctx, a.Host, argv...)
	if a.Boolean {
		return result.Code == 0, err
	}
	return strings.TrimSpace(result.Stdout), err
}

type hostArgs struct {
	Host string `salt:"host,required"`
}

func dig(ctx context.Context, _ fn.Call, a hostArgs) (string, error) {
	result, err := runOn(ctx, a.Host, "dig", "-q")
	return strings.TrimSpace(result.Stdout), err
}

func runOn(ctx context.Context, host string, argv ...string) (run.Result, error) {
	if err := run.Operands("host", host); err != nil {
		return run.Result{}, err
	}
	return run.Cmd{Argv: append(argv, host), MergeStderr: true}.Run(ctx)
}
