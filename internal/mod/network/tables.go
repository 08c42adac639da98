package network

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"brine/internal/fn"
	"brine/internal/host/netif"
	"brine/internal/host/procfs"
	"brine/internal/host/run"
	"brine/internal/value"
)

type familyArgs struct {
	Family string `salt:"family" doc:"inet or inet6; by default both."`
}

func routes(onlyDefault bool) func(context.Context, fn.Call, familyArgs) (*value.List, error) {
	return func(_ context.Context, _ fn.Call, a familyArgs) (*value.List, error) {
		if a.Family != "" && a.Family != "inet" && a.Family != "inet6" {
			return nil, fn.Invalidf("Invalid address family %s", a.Family)
		}
		all, err := netif.Interfaces()
		if err != nil {
			return nil, err
		}
		names := map[int]string{}
		for _, iface := range all {
			names[iface.Index] = iface.Name
		}
		table, err := netif.Routes()
		found := value.NewList(len(table))
		for _, route := range table {
			described := describeRoute(route, names[route.Interface])
			if (a.Family == "" || a.Family == described.Text("addr_family")) && (!onlyDefault || route.Destination.Bits() == 0) {
				found.Append(described)
			}
		}
		return found, err
	}
}

func describeRoute(route netif.Route, iface string) *value.Dict {
	family, destination, gateway, netmask, flags := "inet6", route.Destination.String(), "::", "", "U"
	if route.Destination.Addr().Is4() {
		family, destination, gateway, netmask = "inet", route.Destination.Addr().String(), "0.0.0.0", mask(route.Destination).String()
	}
	if route.Gateway.IsValid() {
		gateway, flags = route.Gateway.String(), "UG"
	}
	if route.Destination.IsSingleIP() {
		flags += "H"
	}
	return value.DictOf("addr_family", family, "destination", destination, "gateway", gateway, "netmask", netmask, "flags", flags, "interface", iface)
}

func getRoute(ctx context.Context, _ fn.Call, a addressArgs) (*value.Dict, error) {
	if _, err := a.parse(); err != nil {
		return nil, err
	}
	text, err := run.Output(ctx, "ip", "route", "get", a.Address)
	words := strings.Fields(text)
	after := func(keyword string) any {
		if at := slices.Index(words, keyword); at >= 0 && at+1 < len(words) {
			return words[at+1]
		}
		return nil
	}
	return value.DictOf("destination", a.Address, "gateway", after("via"), "interface", after("dev"), "source", after("src")), err
}

func arp(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	neighbours := value.NewDict(0)
	for row := range procfs.Rows(procfs.Root("").Text("/proc/net/arp"), 6) {
		if row[0] != "IP" && row[2] != "0x0" {
			neighbours.Set(row[3], row[0])
		}
	}
	return neighbours, nil
}

// socket is a row of /proc/net/tcp or the like.
type socket struct {
	proto, uid, inode string
	local, remote     netip.AddrPort
	state             uint64
	sendQueue         uint64
	receiveQueue      uint64
}

const established = 1

func sockets(protos ...string) (found []socket) {
	for _, proto := range protos {
		for row := range procfs.Rows(procfs.Root("").Text("/proc/net/"+proto), 10) {
			if row[0] != "sl" {
				send, receive, _ := strings.Cut(row[4], ":")
				found = append(found, socket{proto, row[7], row[9], endpoint(row[1]), endpoint(row[2]), fromHex(row[3]), fromHex(send), fromHex(receive)})
			}
		}
	}
	return found
}

func fromHex(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 16, 64) // the kernel wrote it
	return n
}

// endpoint reads an address that is written as words in the machine's byte order.
func endpoint(text string) netip.AddrPort {
	address, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(address)
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	ip, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(ip.Unmap(), uint16(fromHex(port)))
}

func activeTCP(context.Context, fn.Call, fn.None) (*value.Dict, error) {
	active := value.NewDict(0)
	for _, s := range sockets("tcp", "tcp6") {
		if s.state == established {
			active.Set(active.Len(), value.DictOf("local_addr", s.local.Addr().String(), "local_port", int(s.local.Port()),
				"remote_addr", s.remote.Addr().String(), "remote_port", int(s.remote.Port())))
		}
	}
	return active, nil
}

func netstat(context.Context, fn.Call, fn.None) (*value.List, error) {
	states := strings.Fields("UNKNOWN ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING")
	owners, err := socketOwners()
	found := value.NewList(0)
	for _, s := range sockets("tcp", "tcp6", "udp", "udp6") {
		row := value.DictOf("proto", s.proto, "recv-q", fmt.Sprint(s.receiveQueue), "send-q", fmt.Sprint(s.sendQueue),
			"local-address", netstatAddress(s.local), "remote-address", netstatAddress(s.remote), "user", s.uid, "inode", s.inode, "program", "-")
		if owner, ok := owners[s.inode]; ok {
			row.Set("program", fmt.Sprintf("%d/%s", owner, owner.Name()))
		}
		if strings.HasPrefix(s.proto, "tcp") {
			row.Set("state", states[s.state%uint64(len(states))])
		}
		found.Append(row)
	}
	return found, err
}

func netstatAddress(at netip.AddrPort) string {
	if at.Port() == 0 {
		return at.Addr().String() + ":*"
	}
	return fmt.Sprintf("%s:%d", at.Addr(), at.Port())
}

// socketOwners finds a process for each socket's inode, among those that this user may look into.
func socketOwners() (map[string]procfs.Process, error) {
	all, err := procfs.Processes()
	owners := map[string]procfs.Process{}
	for _, process := range slices.Backward(all) { // the oldest wins
		descriptors, _ := os.ReadDir(process.Path("fd"))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(process.Path("fd/" + descriptor.Name()))
			if inode, ok := strings.CutPrefix(target, "socket:["); ok {
				owners[strings.TrimSuffix(inode, "]")] = process
			}
		}
	}
	return owners, err
}
