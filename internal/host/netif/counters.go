package netif

import (
	"github.com/shirou/gopsutil/v3/net"

	"brine/internal/value"
)

// CounterDict gives an interface's counters psutil's names.
func CounterDict(c net.IOCountersStat) *value.Dict {
	return value.DictOf("bytes_sent", c.BytesSent, "bytes_recv", c.BytesRecv, "packets_sent", c.PacketsSent, "packets_recv", c.PacketsRecv,
		"errin", c.Errin, "errout", c.Errout, "dropin", c.Dropin, "dropout", c.Dropout)
}
