package harness

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Master is the name of a lab's master; every other name is a minion's id.
const Master = "master"

// Patience is how long a lab waits for something that should happen.
const Patience = 60 * time.Second

// Lab is a master and its minions. Each has a directory of its name below Dir,
// for -c. The file roots are srv/salt and the pillar roots srv/pillar.
type Lab struct {
	Dir string
	// Bin holds the commands of every daemon that Bins does not name.
	Bin  string
	Bins map[string]string
	// Env is added to the environment of every program.
	Env []string
	// PublishPort and ReturnPort are the master's; SparePort is free for salt-api or the like.
	PublishPort, ReturnPort, SparePort int

	mu      sync.Mutex
	running map[string]*process
}

type process struct {
	*exec.Cmd
	ended chan struct{}
}

// NewLab returns a lab in dir with its master configured. Close ends all that it starts.
func NewLab(dir, bin string) (*Lab, error) {
	l := &Lab{Dir: dir, Bin: bin, Bins: map[string]string{}, running: map[string]*process{}}
	for _, port := range []*int{&l.PublishPort, &l.ReturnPort, &l.SparePort} {
		var err error
		if *port, err = FreePort(); err != nil {
			return nil, err
		}
	}
	return l, l.Configure(Master)
}

// Path returns a path below the lab's directory.
func (l *Lab) Path(parts ...string) string { return filepath.Join(l.Dir, filepath.Join(parts...)) }

// Address is the master's request port.
func (l *Lab) Address() string { return "127.0.0.1:" + strconv.Itoa(l.ReturnPort) }

// Write writes a file below the lab's directory.
func (l *Lab) Write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(l.Path(path)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(l.Path(path), []byte(text), 0o644)
}

// Configure writes a daemon's main file. Its drop-ins win over it.
func (l *Lab) Configure(name string) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	text := fmt.Sprintf("root_dir: %s\nuser: %s\nmaster: 127.0.0.1\nmaster_port: %d\npublish_port: %d\nenable_fqdns_grains: False\n"+
		"file_roots: {base: [%s]}\npillar_roots: {base: [%s]}\n",
		l.Path(name, "root"), me.Username, l.ReturnPort, l.PublishPort, l.Path("srv/salt"), l.Path("srv/pillar"))
	if name == Master {
		return l.Write("master/master", text+fmt.Sprintf("interface: 127.0.0.1\nret_port: %d\nauto_accept: True\ntimeout: 30\n", l.ReturnPort))
	}
	return l.Write(name+"/minion", text+"id: "+name+"\nacceptance_wait_time: 1\n")
}

// Command returns a command that uses the named daemon's configuration and binaries.
func (l *Lab) Command(name, program string, args ...string) *exec.Cmd {
	bin, ok := l.Bins[name]
	if !ok {
		bin = l.Bin
	}
	cmd := exec.Command(filepath.Join(bin, program), append([]string{"-c", l.Path(name)}, args...)...)
	cmd.Dir = l.Dir
	cmd.Env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + l.Dir, "LANG=C.UTF-8", RaceOptions}, l.Env...)
	return cmd
}

// Spawn starts cmd under a name, with its output added to the file <name>.log.
func (l *Lab) Spawn(name string, cmd *exec.Cmd) error {
	log, err := os.OpenFile(l.Path(name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.ended)
	}()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running[name] = p
	return nil
}

// Launch starts a daemon and waits for nothing.
func (l *Lab) Launch(name string) error {
	if name == Master {
		return l.Spawn(name, l.Command(name, "salt-master"))
	}
	if err := l.Configure(name); err != nil {
		return err
	}
	return l.Spawn(name, l.Command(name, "salt-minion"))
}

// StartMaster starts the master, and a listener that writes the bus to events.log.
func (l *Lab) StartMaster() error {
	if err := l.Launch(Master); err != nil {
		return err
	}
	err := Until("the master to listen", func() bool {
		conn, err := net.Dial("tcp", l.Address())
		return err == nil && conn.Close() == nil
	})
	if err != nil {
		return err
	}
	if _, python := l.Bins[Master]; python || l.PID("events") == 0 {
		_ = l.Stop("events", syscall.SIGKILL) // Python's listener does not outlive its master
		if err := l.Spawn("events", l.Command(Master, "salt-run", "state.event")); err != nil {
			return err
		}
	}
	return l.Settle()
}

// Settle returns once events.log holds all that has been on the bus.
func (l *Lab) Settle() error {
	tag := fmt.Sprintf("lab/probe/%d", time.Now().UnixNano())
	return Until("the listener to print an event", func() bool {
		if l.Command(Master, "salt-run", "event.send", tag).Run() != nil {
			return false
		}
		time.Sleep(20 * time.Millisecond)
		return l.Count("^"+tag) > 0
	})
}

// Join starts minions and waits for their start events.
func (l *Lab) Join(ids ...string) error {
	started := func(id string) int { return l.Count("^salt/minion/" + regexp.QuoteMeta(id) + "/start\t") }
	before := map[string]int{}
	for _, id := range ids {
		before[id] = started(id)
		if err := l.Launch(id); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := Until(id+" to start", func() bool { return started(id) > before[id] }); err != nil {
			return err
		}
	}
	return nil
}

// Count is how often a regular expression matches events.log, where an event is a line: tag, tab, JSON.
func (l *Lab) Count(expression string) int {
	log, _ := os.ReadFile(l.Path("events.log"))
	return len(regexp.MustCompile("(?m)"+expression).FindAllIndex(log, -1))
}

// PID returns the id of the named process, or zero if the lab has none.
func (l *Lab) PID(name string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.running[name]; p != nil {
		return p.Process.Pid
	}
	return 0
}

// Stop sends a signal, waits for the process to end, and ends what it left behind.
func (l *Lab) Stop(name string, signal syscall.Signal) (err error) {
	l.mu.Lock()
	p := l.running[name]
	delete(l.running, name)
	l.mu.Unlock()
	if p == nil {
		return fmt.Errorf("%s is not running", name)
	}
	_ = p.Process.Signal(signal) // it may have ended by itself
	select {
	case <-p.ended:
	case <-time.After(Patience):
		err = fmt.Errorf("%s outlived %v", name, signal)
	}
	_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
	<-p.ended
	return err
}

// Close kills every process, and reports any that crashed or met a data race.
func (l *Lab) Close() (err error) {
	for name := range l.running {
		err = errors.Join(err, l.Stop(name, syscall.SIGKILL))
	}
	logs, _ := filepath.Glob(l.Path("*.log"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		if bytes.Contains(text, []byte("WARNING: DATA RACE")) || bytes.Contains(text, []byte("\ngoroutine 1 [")) || bytes.Contains(text, []byte(" [running]:\n")) {
			err = errors.Join(err, fmt.Errorf("%s crashed:\n%s", filepath.Base(path), text))
		}
	}
	return err
}

// Until polls until done reports true.
func Until(what string, done func() bool) error {
	for deadline, pause := time.Now().Add(Patience), 5*time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
	return nil
}
