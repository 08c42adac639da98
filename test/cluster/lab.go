// Package cluster runs three masters and three NATS servers on loopback, with a network between them that can be cut.
package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"sync"

	"brine/internal/codec"
	"brine/internal/value"
	"brine/test/harness"
)

// Size is the number of masters, and of servers.
const Size = 3

// natsServer builds the server from the version in go.mod.
var natsServer = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("go", "tool", "-n", "nats-server")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	path, err := cmd.Output()
	return strings.TrimSpace(string(path)), err
})

// Lab has the masters m0, m1 and m2 and the servers n0, n1 and n2. All masters have the same file and pillar roots.
type Lab struct {
	*harness.Lab
	// Masters are the addresses of the request ports.
	Masters []string

	// toServer holds the link from each master to each server, and routes that from each server to each other.
	toServer, routes [Size][Size]*link
	servers          []string
	account          string
}

// Master and Server return the names of the daemons.
func Master(i int) string { return "m" + strconv.Itoa(i) }
func Server(i int) string { return "n" + strconv.Itoa(i) }

// NewLab configures all daemons and starts none. Only in a lab that is cuttable do connections pass through this process.
func NewLab(dir, bin string, cuttable bool) (*Lab, error) {
	single, err := harness.NewLab(dir, bin)
	me, userErr := user.Current()
	if err = errors.Join(err, userErr); err != nil {
		return nil, err
	}
	l := &Lab{Lab: single, account: me.Username}
	addresses := func() (all []string) {
		for range Size {
			port, portErr := harness.FreePort()
			all, err = append(all, "127.0.0.1:"+strconv.Itoa(port)), errors.Join(err, portErr)
		}
		return all
	}
	l.Masters, l.servers = addresses(), addresses()
	publish, routes, unused := addresses(), addresses(), addresses()
	via := func(at **link, to string) string {
		if !cuttable || err != nil {
			return to
		}
		if *at, err = newLink(to); err != nil {
			return to
		}
		return (*at).address()
	}
	for i := range Size {
		var servers, others []string
		for j := range Size {
			if servers = append(servers, "nats://"+via(&l.toServer[i][j], l.servers[j])); j != i {
				others = append(others, `"nats://`+via(&l.routes[i][j], routes[j])+`"`)
			}
		}
		// What a server advertises is unused, so that no route goes around the links.
		server := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream { store_dir: %q, max_file_store: 4GB, sync_interval: always }\n"+
			"cluster { name: lab, listen: %q, advertise: %q, pool_size: -1, routes: [%s] }\n",
			Server(i), l.servers[i], l.Path(Server(i)), routes[i], unused[i], strings.Join(others, ", "))
		err = errors.Join(err, l.Write(Server(i)+".conf", server), l.configure(i, publish[i], servers))
	}
	return l, err
}

func port(address string) string { return strings.TrimPrefix(address, "127.0.0.1:") }

func (l *Lab) configure(i int, publish string, servers []string) error {
	name := Master(i)
	return errors.Join(
		l.Write(name+"/master", fmt.Sprintf("id: %s\nroot_dir: %s\nsock_dir: /s\nuser: %s\ninterface: 127.0.0.1\nret_port: %s\npublish_port: %s\n"+
			"auto_accept: True\ntimeout: 30\nlog_level: info\nenable_fqdns_grains: False\nfile_roots: {base: [%s]}\npillar_roots: {base: [%s]}\n",
			name, l.Path(name, "root"), l.account, port(l.Masters[i]), port(publish), l.Path("srv/salt"), l.Path("srv/pillar"))),
		l.Write(name+"/master.d/cluster.conf", "cluster:\n  servers: ["+strings.Join(servers, ", ")+"]\n"))
}

// ConfigureMasters gives every master a drop-in.
func (l *Lab) ConfigureMasters(text string) (err error) {
	for i := range Size {
		err = errors.Join(err, l.Write(Master(i)+"/master.d/lab.conf", text))
	}
	return err
}

// PKI is a master's pki_dir.
func (l *Lab) PKI(i int) string { return l.Path(Master(i), "root/etc/salt/pki/master") }

// StorePath is a master's store.
func (l *Lab) StorePath(i int) string {
	return l.Path(Master(i), "root/var/cache/salt/master/brine/store.db")
}

// LaunchServer starts a NATS server and waits for nothing.
func (l *Lab) LaunchServer(i int) error {
	program, err := natsServer()
	if err != nil {
		return fmt.Errorf("building nats-server: %w", err)
	}
	return l.Spawn(Server(i), exec.Command(program, "-c", l.Path(Server(i)+".conf")))
}

// LaunchMaster starts a master and waits for nothing.
func (l *Lab) LaunchMaster(i int) error {
	return l.Spawn(Master(i), l.Command(Master(i), "salt-master"))
}

// CopyKey gives one master the key pair of another.
func (l *Lab) CopyKey(from, to int) error {
	err := os.MkdirAll(l.PKI(to), 0o700)
	for _, name := range []string{"/master.pem", "/master.pub"} {
		text, readErr := os.ReadFile(l.PKI(from) + name)
		err = errors.Join(err, readErr, os.WriteFile(l.PKI(to)+name, text, 0o600))
	}
	return err
}

// Start starts the servers, has m0 begin the cluster, and waits for the other masters to join it.
func (l *Lab) Start() (err error) {
	for i := range Size {
		err = errors.Join(err, l.LaunchServer(i))
	}
	if err = errors.Join(err, l.LaunchMaster(0)); err != nil {
		return err
	}
	if err := l.AwaitMembers(0, 1); err != nil {
		return err
	}
	for i := 1; i < Size; i++ {
		err = errors.Join(err, l.CopyKey(0, i), l.LaunchMaster(i))
	}
	if err != nil {
		return err
	}
	return l.AwaitMembers(0, Size)
}

// Ask runs a command on a master and returns what it printed as JSON, even if it failed.
func (l *Lab) Ask(i int, program string, args ...string) (any, error) {
	var complaints strings.Builder
	cmd := l.Command(Master(i), program, append([]string{"--out=json"}, args...)...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %v on %s: %w\n%s%s", program, args, Master(i), err, output, &complaints)
	}
	answer, _ := codec.LoadJSON(string(output))
	return answer, err
}

// Status returns cluster.status, which is nil if the master cannot give it.
func (l *Lab) Status(i int) (status *value.Dict, well bool) {
	answer, err := l.Ask(i, "salt-run", "cluster.status")
	status, _ = answer.(*value.Dict)
	return status, err == nil
}

// AwaitMembers waits until a master knows of this many members, and all of them answer.
func (l *Lab) AwaitMembers(i, count int) error {
	return harness.Until(fmt.Sprintf("%s to have %d members", Master(i), count), func() bool {
		status, well := l.Status(i)
		return well && status.Dict("members").Len() == count
	})
}

// CutMaster cuts a master off from all servers, or mends that. Its minions can still reach it.
func (l *Lab) CutMaster(i int, cut bool) {
	for _, link := range l.toServer[i] {
		link.setCut(cut)
	}
}

// CutServer cuts a server off from the others, or mends that. The masters can still reach it.
func (l *Lab) CutServer(i int, cut bool) {
	for j := range Size {
		if j != i {
			l.routes[i][j].setCut(cut)
			l.routes[j][i].setCut(cut)
		}
	}
}

// Close ends all that the lab started.
func (l *Lab) Close() error {
	err := l.Lab.Close()
	for i := range Size * Size {
		for _, link := range []*link{l.toServer[i/Size][i%Size], l.routes[i/Size][i%Size]} {
			if link != nil {
				err = errors.Join(err, link.close())
			}
		}
	}
	return err
}
