package grains

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"brine/internal/host/procfs"
	"brine/internal/value"
)

// variables reads a file of shell assignments, such as os-release.
func variables(text string) map[string]string {
	vars := maps.Collect(procfs.Pairs(text, "="))
	for name, quoted := range vars {
		vars[name] = strings.TrimSpace(strings.Trim(quoted, `"'`))
	}
	return vars
}

func (c collector) distribution() {
	release := variables(cmp.Or(c.Root.Text("/etc/os-release"), c.Root.Text("/usr/lib/os-release")))
	c.lsb(release)
	fullName := cmp.Or(release["NAME"], c.Text("lsb_distrib_id"), "Linux")
	name := shortName(fullName)
	version := cmp.Or(c.Text("lsb_distrib_release"), release["VERSION_ID"])
	codename := c.Text("lsb_distrib_codename")
	inBrackets := between(release["VERSION"], "(", ")")
	switch {
	case strings.Contains(release["CPE_NAME"], "suse:"):
		name = "SUSE"
		if fullName == "openSUSE Leap" {
			fullName = "Leap"
		}
	case strings.HasPrefix(codename, "CentOS Linux"): // os-release has only the major number
		version = cmp.Or(between(c.Root.Text("/etc/centos-release"), "release ", " "), version)
	case (name == "Rocky" || name == "AlmaLinux") && inBrackets != "":
		codename = inBrackets
		c.Set("lsb_distrib_codename", codename)
	case strings.Contains(codename, "Red Hat"):
		codename = inBrackets
	case version == "" && name == "Debian": // testing and unstable
		version = c.Root.Text("/etc/debian_version")
	}
	family := familyOf(name, strings.Fields(release["ID_LIKE"]))
	c.Update(value.DictOf("os", name, "os_family", family, "oscodename", codename, "osfullname", fullName, "osrelease", version))
	c.Set("osarch", c.Get("cpuarch"))
	if family == "Debian" {
		c.Set("osarch", debianArch())
	}
	if version != "" {
		c.releaseNumbers(name, fullName, version)
	}
	c.Set("transactional", c.Root.Exists("/usr/sbin/transactional-update"))
}

func (c collector) lsb(release map[string]string) {
	lsb := variables(c.Root.Text("/etc/lsb-release"))
	if lsb["DISTRIB_ID"] == "" {
		lsb["DISTRIB_ID"], lsb["DISTRIB_RELEASE"] = release["NAME"], release["VERSION_ID"]
		lsb["DISTRIB_CODENAME"] = cmp.Or(release["VERSION_CODENAME"], release["PRETTY_NAME"])
	}
	for _, name := range []string{"DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION"} {
		if lsb[name] != "" {
			c.Set("lsb_"+strings.ToLower(name), lsb[name])
		}
	}
}

func (c collector) releaseNumbers(name, fullName, version string) {
	var parts []any
	for part := range strings.SplitSeq(version, ".") {
		if n, err := strconv.ParseUint(part, 10, 63); err == nil {
			parts = append(parts, int64(n))
		} else {
			parts = append(parts, part)
		}
	}
	c.Set("osrelease_info", value.TupleOf(parts...))
	if major, ok := parts[0].(int64); ok {
		c.Set("osmajorrelease", major)
	}
	switch name {
	case "Ubuntu", "Pop", "NixOS":
		c.Set("osfinger", fullName+"-"+version)
	case "Debian", "Raspbian", "AlmaLinux":
		c.Set("osfinger", name+"-"+value.Str(parts[0]))
	default:
		c.Set("osfinger", fullName+"-"+value.Str(parts[0]))
	}
}

func between(text, open, end string) string {
	_, rest, _ := strings.Cut(text, open)
	inside, _, _ := strings.Cut(rest, end)
	return inside
}

// shortName is the os grain of a distribution's full name.
func shortName(fullName string) string {
	words := slices.DeleteFunc(strings.Fields(fullName), func(word string) bool { return word == "Linux" || word == "GNU/Linux" })
	name := cmp.Or(strings.Join(words, " "), fullName)
	for _, known := range [][2]string{
		{"Red Hat Enterprise", "RedHat"}, {"Oracle Server", "OEL"}, {"Amazon", "Amazon"}, {"AlmaLinux", "AlmaLinux"},
		{"CloudLinux", "CloudLinux"}, {"Scientific", "ScientificLinux"}, {"SLES", "SUSE"}, {"Pop!_OS", "Pop"},
		{"Alibaba Cloud", "Alinux"}, {"Gentoo", "Gentoo"}, {"VMware Photon", "VMware Photon OS"},
	} {
		if strings.HasPrefix(name, known[0]) {
			return known[1]
		}
	}
	return name
}

func familyOf(name string, like []string) string {
	for _, id := range append([]string{strings.ToLower(name)}, like...) {
		switch id {
		case "debian", "ubuntu":
			return "Debian"
		case "redhat", "rhel", "fedora", "centos", "amazon", "oel", "alt", "openeuler", "vmware photon os":
			return "RedHat"
		case "suse", "opensuse":
			return "Suse"
		case "arch":
			return "Arch"
		case "gentoo":
			return "Gentoo"
		}
	}
	return name
}

// debianArch is dpkg's name for the architecture that this program was built for.
func debianArch() string {
	switch runtime.GOARCH {
	case "386":
		return "i386"
	case "arm":
		return "armhf"
	case "ppc64le":
		return "ppc64el"
	}
	return runtime.GOARCH
}

func (c collector) initSystem() {
	if mode, ok := c.Root.Lookup("/sys/fs/selinux/enforce"); ok {
		enforced := "Permissive"
		if mode == "1" {
			enforced = "Enforcing"
		}
		c.Set("selinux", value.DictOf("enabled", true, "enforced", enforced))
	} else if c.Root.Exists("/usr/sbin/selinuxenabled") {
		c.Set("selinux", value.DictOf("enabled", false, "enforced", "Disabled"))
	}
	c.systemdVersion()
	c.Set("init", c.initName())
}

// systemdVersion reads the version from the name of systemd's private library.
func (c collector) systemdVersion() {
	for _, dir := range []string{"/usr/lib/" + c.Text("cpuarch") + "-linux-gnu", "/usr/lib64", "/usr/lib", "/lib"} {
		for _, library := range c.Root.Glob(dir + "/systemd/libsystemd-shared-*.so") {
			_, version, _ := strings.Cut(library, "libsystemd-shared-")
			c.Set("systemd", value.DictOf("version", version[:strings.IndexAny(version, ".-")], "features", ""))
			return
		}
	}
}

func (c collector) initName() string {
	if c.Root.Exists("/run/systemd/system") {
		return "systemd"
	}
	switch name := c.Root.Text("/proc/1/comm"); name {
	case "supervisord", "dumb-init", "tini", "runit":
		return name
	case "my_init":
		return "runit"
	case "init":
		if c.Root.Exists("/run/initctl") || c.Root.Exists("/dev/initctl") {
			return "sysvinit"
		}
	}
	return "unknown"
}
