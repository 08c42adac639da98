package status

import (
	"testing"

	"brine/internal/value"
)

func TestProcFiles(t *testing.T) {
	for _, c := range []struct {
		parse      func(string, *value.Dict)
		text, want string
	}{
		{meminfo, "MemTotal:   12 kB\nHugePages_Free:  0\n", "{'MemTotal': {'value': '12', 'unit': 'kB'}, 'HugePages_Free': {'value': '0'}}"},
		{cpustats, "cpu  1 2\nintr 5 2 3\nctxt 9\n", "{'cpu': {'nice': 2, 'user': 1}, 'intr': {'total': 5, 'irqs': [2, 3]}, 'ctxt': 9}"},
		{netstats, "TcpExt: A B\nTcpExt: 1 2\n", "{'TcpExt': {'A': 1, 'B': 2}}"},
		{netdev, "Inter-| Receive\n  eth0:123456789 7\n", "{'eth0': {'iface': 'eth0', 'rx_bytes': 123456789, 'rx_packets': 7}}"},
	} {
		got := value.NewDict(0)
		if c.parse(c.text, got); got.String() != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}
