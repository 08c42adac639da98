package network

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"brine/internal/fn"
	"brine/internal/value"
)

const inNamespace = "BRINE_TEST_IN_NAMESPACE"

// ask calls a function, and returns its result as Python would print it.
func ask(t *testing.T, name string, args ...any) string {
	t.Helper()
	var registry fn.Registry
	registry.Add(Module{}.Funcs()...)
	result, err := registry.Call(t.Context(), fn.Call{}, "network."+name, args, nil)
	if err != nil {
		t.Fatalf("%s %v: %v", name, args, err)
	}
	return value.Repr(result.Value)
}

func holds(t *testing.T, got, format string, args ...any) {
	t.Helper()
	if want := fmt.Sprintf(format, args...); !strings.Contains(got, want) {
		t.Errorf("%s\nlacks %s", got, want)
	}
}

func TestSocketsOnLoopback(t *testing.T) {
	if rerunInANetwork(t) {
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	port := int64(listener.Addr().(*net.TCPAddr).Port)
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	holds(t, ask(t, "connect", "127.0.0.1", port), "True, 'comment': 'Successfully connected to 127.0.0.1 (127.0.0.1) on tcp port %d'", port)
	holds(t, ask(t, "connect", "127.0.0.1", port, "tcp", int64(5), "ipv6"), "False, 'comment': 'Unable to resolve host")
	holds(t, ask(t, "active_tcp"), "'remote_addr': '127.0.0.1', 'remote_port': %d}", port)
	holds(t, ask(t, "netstat"), "'local-address': '127.0.0.1:%d', 'remote-address': '0.0.0.0:*'", port)
	holds(t, ask(t, "netstat"), "'program': '%d/network.test', 'state': 'LISTEN'", os.Getpid())
}

func TestUDPNeedsAnAnswer(t *testing.T) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	go func() {
		if _, from, err := server.ReadFrom(make([]byte, 16)); err == nil {
			_, _ = server.WriteTo([]byte("once"), from)
		}
	}()
	port := int64(server.LocalAddr().(*net.UDPAddr).Port)
	holds(t, ask(t, "connect", "127.0.0.1", port, "udp"), "'result': True")
	holds(t, ask(t, "connect", "127.0.0.1", port, "udp", 0.05), "'result': False")
}

func TestAddressesThatPythonTreatsApart(t *testing.T) {
	holds(t, ask(t, "calc_net", "10.1.2.3", "0.0.0.255"), "'10.1.2.0/24'")
	holds(t, ask(t, "is_private", "192.0.0.9"), "False")
	holds(t, ask(t, "is_private", "192.0.0.8"), "True")
}

// The expected values are Python Salt's in the same network.
func TestAPrivateNetwork(t *testing.T) {
	if rerunInANetwork(t) {
		return
	}
	for call, want := range map[string]string{
		"ip_addrs":           "['10.1.0.2', '10.1.0.3', '10.10.0.2']",
		"ip_addrs6":          "['fd00::2']",
		"subnets":            "['10.1.0.0/24', '10.10.0.0/16']",
		"ip_networks6":       "['fd00::/64']",
		"in_subnet fd00::/8": "True",
		"ifacestartswith 10": "['v0', 'v0:a']",
		"hw_addr v0":         "'02:00:00:00:00:01'",
		"interface v1":       "''",
		"arp":                "{'02:00:00:00:00:09': '10.1.0.1'}",
		"get_route 10.9.0.1": "{'destination': '10.9.0.1', 'gateway': '10.1.0.1', 'interface': 'v0', 'source': '10.1.0.2'}",
		"default_route inet": "[{'addr_family': 'inet', 'destination': '0.0.0.0', 'gateway': '10.1.0.1', 'netmask': '0.0.0.0', 'flags': 'UG', 'interface': 'v0'}]",
		"routes inet":        "'destination': '10.9.0.1', 'gateway': '10.1.0.1', 'netmask': '255.255.255.255', 'flags': 'UGH'",
		"interfaces":         "'secondary': [{'address': '10.1.0.3', 'netmask': '255.255.255.0', 'broadcast': None, 'label': 'v0', 'type': 'inet'}]",
	} {
		words := strings.Fields(call)
		holds(t, ask(t, words[0], value.ListFrom(words[1:]).Items()...), "%s", want)
	}
}

// rerunInANetwork runs the test again with interfaces and processes of its own. It reports false in that second run.
func rerunInANetwork(t *testing.T) bool {
	if os.Getenv(inNamespace) != "" {
		return false
	}
	const setup = `PATH=$PATH:/usr/sbin:/sbin; ip -batch - <<END || exit 77
link set lo up
link add v0 address 02:00:00:00:00:01 type veth peer name v1
link set v0 addrgenmode none
link set v1 addrgenmode none
link set v0 up
link set v1 up
address add 10.1.0.2/24 dev v0
address add 10.1.0.3/24 dev v0
address add 10.10.0.2/16 dev v0 label v0:a
address add fd00::2/64 dev v0 nodad
route add default nexthop via 10.1.0.1 nexthop via 10.1.0.254
route add 10.9.0.1 via 10.1.0.1
neighbour add 10.1.0.1 lladdr 02:00:00:00:00:09 dev v0
END
exec "$@"`
	unshare := func(argv ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--map-root-user", "--net", "--pid", "--fork", "--mount-proc"}, argv...)...)
	}
	if unshare("true").Run() != nil {
		t.Skip("needs user namespaces")
	}
	child := unshare("sh", "-c", setup, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inNamespace+"=1")
	if out, err := child.CombinedOutput(); child.ProcessState.ExitCode() == 77 {
		t.Skipf("needs ip and veth: %s", out)
	} else if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return true
}
