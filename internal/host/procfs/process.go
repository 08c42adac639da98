package procfs

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// commLength is how much of a program's name the kernel keeps.
const commLength = 15

// Process is a process id. What cannot be read of it, as after its end, is empty.
type Process int

// Processes lists the running processes in order.
func Processes() ([]Process, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	processes := make([]Process, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			processes = append(processes, Process(pid))
		}
	}
	slices.Sort(processes)
	return processes, nil
}

// Path names a file of the process's directory.
func (p Process) Path(name string) string { return "/proc/" + strconv.Itoa(int(p)) + "/" + name }

// Name is the program's name. One that the kernel cut short is completed from the command line.
func (p Process) Name() string {
	// The ps beacon does this for every process each second, and os.ReadFile takes three times the system calls.
	fd, err := unix.Open(p.Path("comm"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	var buffer [64]byte
	size, _ := unix.Read(fd, buffer[:])
	_ = unix.Close(fd)
	name := string(buffer[:max(size-1, 0)])
	if len(name) == commLength {
		if argv := p.Argv(); len(argv) > 0 && strings.HasPrefix(path.Base(argv[0]), name) {
			return path.Base(argv[0])
		}
	}
	return name
}

// Argv is the command line. A kernel thread has none.
func (p Process) Argv() []string {
	data, _ := os.ReadFile(p.Path("cmdline"))
	line, separated := strings.CutSuffix(string(data), "\x00")
	switch {
	case len(data) == 0:
		return nil
	case separated && strings.Contains(line, "\x00"):
		return strings.Split(line, "\x00")
	}
	// A daemon that rewrote its title.
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(line, "\x00", " "), " "), " ")
}

// Stat is the part of proc_pid_stat(5) that Brine uses. Times are in seconds.
type Stat struct {
	State byte
	// Kernel is set for a kernel thread.
	Kernel                   bool
	Parent, Nice, Threads    int64
	User, System             float64
	ChildUser, ChildSystem   float64
	IOWait, StartedAfterBoot float64
}

// TicksPerSecond is USER_HZ, which is the same on every architecture that Go supports.
const TicksPerSecond = 100

// kernelThread is the flag PF_KTHREAD.
const kernelThread = 0x00200000

// Stat reports false for a process that has gone.
func (p Process) Stat() (Stat, bool) {
	text := Root("").Text(p.Path("stat"))
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) < 40 {
		return Stat{}, false
	}
	field := func(number int) int64 { return Int(fields[number-3]) }
	seconds := func(number int) float64 { return float64(field(number)) / TicksPerSecond }
	return Stat{
		State: fields[0][0], Kernel: field(9)&kernelThread != 0, Parent: field(4), Nice: field(19), Threads: field(20),
		User: seconds(14), System: seconds(15), ChildUser: seconds(16), ChildSystem: seconds(17),
		IOWait: seconds(42), StartedAfterBoot: seconds(22),
	}, true
}

// UID is the real user, or -1 for a process that has gone.
func (p Process) UID() int { return p.uid(0) }

// EffectiveUID is the user whose rights the process has, which is the one that ps shows.
func (p Process) EffectiveUID() int { return p.uid(1) }

func (p Process) uid(column int) int {
	for row := range Rows(Root("").Text(p.Path("status")), 3) {
		if row[0] == "Uid:" {
			return int(Int(row[1+column]))
		}
	}
	return -1
}

// Title is the command as ps shows it.
func (p Process) Title() string {
	if title := strings.TrimRight(strings.Join(p.Argv(), " "), " "); title != "" {
		return title
	}
	if stat, _ := p.Stat(); stat.State == 'Z' {
		return "[" + p.Name() + "] <defunct>"
	}
	return "[" + p.Name() + "]"
}
