package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// claims keeps other test processes off a port while its daemon is down, for as long as this one lives.
var claims sync.Map

// FreePort returns a loopback port that nothing uses. It lies below the
// range from which the kernel picks the ports of outgoing connections.
func FreePort() (int, error) {
	for range 1000 {
		port := 10000 + rand.IntN(20000)
		claim, err := net.Listen("unix", "@brine-test-port-"+strconv.Itoa(port))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		if probe, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return port, probe.Close()
		}
	}
	return 0, errors.New("no free port")
}
