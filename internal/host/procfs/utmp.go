package procfs

import (
	"encoding/binary"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// The types of login record that mark a session's start and end.
const (
	UserProcess = 7
	DeadProcess = 8
)

// Login is a record of utmp(5), wtmp or btmp.
type Login struct {
	Type, PID                 int
	Line, Inittab, User, Host string
	Termination, Exit         int
	Session, Seconds          int64
	// Addr is the first word of the remote address, in the machine's byte order.
	Addr int32
}

// wideLogins is set where glibc gives the session and the time 64 bits each.
const wideLogins = runtime.GOARCH == "arm64" || runtime.GOARCH == "s390x" || runtime.GOARCH == "loong64"

// LoginSize is the length of a record.
func LoginSize() int {
	if wideLogins {
		return 400
	}
	return 384
}

// ParseLogin reads a record of LoginSize bytes.
func ParseLogin(record []byte) Login {
	order := binary.NativeEndian
	short := func(at int) int { return int(int16(order.Uint16(record[at:]))) }
	// A failed login has whatever bytes a stranger sent as the name.
	text := func(at, size int) string {
		return strings.ToValidUTF8(unix.ByteSliceToString(record[at:at+size]), "\uFFFD")
	}
	login := Login{
		Type: short(0), PID: int(int32(order.Uint32(record[4:]))),
		Line: text(8, 32), Inittab: text(40, 4), User: text(44, 32), Host: text(76, 256),
		Termination: short(332), Exit: short(334),
		Session: int64(order.Uint32(record[336:])), Seconds: int64(order.Uint32(record[340:])), Addr: int32(order.Uint32(record[348:])),
	}
	if wideLogins {
		login.Session, login.Seconds = int64(order.Uint64(record[336:])), int64(order.Uint64(record[344:]))
		login.Addr = int32(order.Uint32(record[360:]))
	}
	return login
}

// Sessions lists who is logged in.
func Sessions() []Login {
	data, _ := os.ReadFile("/run/utmp") // a machine without it has no logins to show
	var sessions []Login
	for ; len(data) >= LoginSize(); data = data[LoginSize():] {
		if login := ParseLogin(data); login.Type == UserProcess {
			sessions = append(sessions, login)
		}
	}
	return sessions
}
