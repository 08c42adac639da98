// Package grains collects Salt's core grains from /proc, /sys and /etc. It starts no process.
package grains

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"brine/internal/host/netif"
	"brine/internal/host/procfs"
	"brine/internal/value"
)

// The release of Salt whose behaviour Brine has.
const (
	saltMajor = 3008
	saltMinor = 2
)

// Options is what the grains take from the configuration.
type Options struct {
	ID string
	// Master is the master option as it was written: a name or a list.
	Master       any
	AppendDomain string
	// FQDNs is enable_fqdns_grains: look up the name of every address.
	FQDNs bool
	// Resolver defaults to the system's.
	Resolver netif.Resolver
	// Root defaults to /.
	Root procfs.Root
}

// collector fills one dict, so that later grains can build on earlier ones.
type collector struct {
	Options
	*value.Dict
}

// Collect returns the core grains in a new, mutable dict. One that cannot be read is left out.
func Collect(ctx context.Context, opts Options) *value.Dict {
	if opts.Resolver == nil {
		opts.Resolver = net.DefaultResolver
	}
	c := collector{opts, value.NewDict(96)}
	c.identity()
	c.kernel()
	c.network(ctx)
	c.locale()
	c.initSystem()
	c.distribution()
	c.cpu()
	c.memory()
	c.firmware()
	c.gpus()
	c.storage()
	c.virtual()
	c.process()
	return c.Dict
}

func (c collector) identity() {
	c.Set("id", c.ID)
	c.Set("master", c.Master)
	sum := sha256.Sum256([]byte(c.ID))
	c.Set("server_id", int64(binary.BigEndian.Uint32(sum[28:])&(1<<31-1)))
	if id, ok := c.Root.Lookup("/etc/machine-id"); ok {
		c.Set("machine_id", id)
	} else if id, ok := c.Root.Lookup("/var/lib/dbus/machine-id"); ok {
		c.Set("machine_id", id)
	}
	if c.AppendDomain != "" {
		c.Set("append_domain", c.AppendDomain)
	}
	c.Set("saltversion", strconv.Itoa(saltMajor)+"."+strconv.Itoa(saltMinor))
	c.Set("saltversioninfo", value.ListOf(saltMajor, saltMinor))
	// Formulas choose between the packages of Python 2 and 3 by this grain.
	c.Set("pythonversion", value.ListOf(3, 11, 0, "final", 0))
}

func (c collector) kernel() {
	var uts unix.Utsname
	_ = unix.Uname(&uts) // fails only on a bad pointer
	c.Set("kernel", unix.ByteSliceToString(uts.Sysname[:]))
	c.Set("nodename", unix.ByteSliceToString(uts.Nodename[:]))
	c.Set("kernelrelease", unix.ByteSliceToString(uts.Release[:]))
	c.Set("kernelversion", unix.ByteSliceToString(uts.Version[:]))
	c.Set("cpuarch", unix.ByteSliceToString(uts.Machine[:]))
	if line, ok := c.Root.Lookup("/proc/cmdline"); ok {
		c.Set("kernelparams", kernelParams(line))
	}
}

func kernelParams(line string) *value.List {
	quoted := false
	words := strings.FieldsFunc(line, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == ' ' && !quoted
	})
	params := value.NewList(len(words))
	for _, word := range words {
		if name, setting, ok := strings.Cut(strings.ReplaceAll(word, `"`, ""), "="); ok {
			params.Append(value.TupleOf(name, setting))
		} else {
			params.Append(value.TupleOf(name, nil))
		}
	}
	return params
}

func (c collector) locale() {
	name := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"), "C")
	name, _, _ = strings.Cut(name, "@")
	language, encoding, _ := strings.Cut(name, ".")
	if language == "C" || language == "POSIX" {
		language = "en_US" // Python's reading of C.UTF-8, to which it coerces these
	}
	if encoding == "" || strings.EqualFold(encoding, "utf8") {
		encoding = "UTF-8"
	}
	zone, _ := time.Now().Zone()
	c.Set("locale_info", value.DictOf(
		"defaultlanguage", language, "defaultencoding", encoding, "detectedencoding", strings.ToLower(encoding), "timezone", zone))
}

func (c collector) process() {
	if dir, err := os.Getwd(); err == nil {
		c.Set("cwd", dir)
	}
	path := strings.TrimSpace(os.Getenv("PATH"))
	c.Set("path", path)
	c.Set("systempath", strings.Split(path, ":"))
	c.Set("shell", cmp.Or(os.Getenv("SHELL"), "/bin/sh"))
	c.Set("ps", "ps -efHww")
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		c.Set("username", account.Username)
	}
	if group, err := user.LookupGroupId(strconv.Itoa(os.Getegid())); err == nil {
		c.Set("groupname", group.Name)
	}
	c.Set("pid", os.Getpid())
	c.Set("gid", os.Getegid())
	c.Set("uid", os.Geteuid())
}
