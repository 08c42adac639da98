package grains

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"brine/internal/host/procfs"
	"brine/internal/value"
)

func (c collector) cpu() {
	count, model, flags := int64(0), "Unknown", ""
	for key, text := range procfs.Pairs(c.Root.Text("/proc/cpuinfo"), ":") {
		switch key {
		case "processor":
			count++
		case "# processors":
			count = procfs.Int(text)
		case "vendor_id", "model name", "cpu":
			model = text
		case "flags", "Features":
			flags = text
		}
	}
	c.Set("num_cpus", count)
	c.Set("cpu_model", model)
	c.Set("cpu_flags", strings.Fields(flags))
}

func (c collector) memory() {
	c.Update(value.DictOf("mem_total", 0, "swap_total", 0))
	for key, kibibytes := range procfs.Pairs(c.Root.Text("/proc/meminfo"), ":") {
		switch key {
		case "MemTotal":
			c.Set("mem_total", procfs.Int(kibibytes)/1024)
		case "SwapTotal":
			c.Set("swap_total", procfs.Int(kibibytes)/1024)
		}
	}
}

func (c collector) firmware() {
	for _, source := range [][2]string{
		{"biosversion", "bios_version"}, {"biosvendor", "bios_vendor"}, {"boardname", "board_name"},
		{"productname", "product_name"}, {"manufacturer", "sys_vendor"}, {"biosreleasedate", "bios_date"},
		{"uuid", "product_uuid"}, {"serialnumber", "product_serial"},
	} {
		if text, ok := c.Root.Lookup("/sys/class/dmi/id/" + source[1]); ok {
			c.Set(source[0], strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	if c.Has("uuid") {
		c.Set("uuid", strings.ToLower(c.Text("uuid")))
	}
	const variables = "/sys/firmware/efi/efivars"
	c.Set("efi", c.Root.Exists(variables))
	c.Set("efi-secure-boot", strings.HasSuffix(c.Root.Text(variables+"/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"), "\x01"))
}

func (c collector) gpus() {
	gpus := value.NewList(0)
	for _, card := range c.Root.Glob("/sys/class/drm/card[0-9]") {
		if vendor, ok := c.Root.Lookup(card + "/device/vendor"); ok {
			model := "Device " + strings.TrimPrefix(c.Root.Text(card+"/device/device"), "0x")
			gpus.Append(value.DictOf("vendor", gpuVendor(vendor), "model", model))
		}
	}
	c.Set("num_gpus", gpus.Len())
	c.Set("gpus", gpus)
}

func gpuVendor(pciID string) string {
	return cmp.Or(map[string]string{
		"0x10de": "nvidia", "0x1002": "amd", "0x8086": "intel", "0x15ad": "vmware", "0x102b": "matrox", "0x1a03": "aspeed",
	}[pciID], "unknown")
}

func (c collector) storage() {
	disks, ssds := value.NewList(0), value.NewList(0)
	for _, device := range c.Root.Glob("/sys/block/*") {
		if target, _ := os.Readlink(c.Root.Path(device)); strings.HasPrefix(target, "../devices/virtual/") {
			continue
		}
		switch c.Root.Text(device + "/queue/rotational") {
		case "0":
			ssds.Append(path.Base(device))
		case "1":
			disks.Append(path.Base(device))
		}
	}
	c.Set("disks", disks)
	c.Set("ssds", ssds)
	c.Set("fibre_channel_host", c.Root.Exists("/sys/class/fc_host"))
	if text, ok := c.Root.Lookup("/proc/mdstat"); ok {
		var arrays []string
		for name := range procfs.Pairs(text, " : ") {
			if name != "Personalities" {
				arrays = append(arrays, name)
			}
		}
		slices.Sort(arrays)
		c.Set("mdadm", arrays)
	}
}

func (c collector) virtual() {
	kind, subtype := c.container()
	if kind == "" {
		kind, subtype = c.hypervisor()
	}
	c.Set("virtual", kind)
	if subtype != "" {
		c.Set("virtual_subtype", subtype)
	}
}

// container looks where container managers leave their name, by systemd's container interface.
func (c collector) container() (kind, subtype string) {
	manager := cmp.Or(c.Root.Text("/run/host/container-manager"), c.Root.Text("/run/systemd/container"))
	switch {
	case manager == "systemd-nspawn":
		return manager, ""
	case strings.HasPrefix(manager, "lxc"):
		return "container", "LXC"
	case manager == "podman" || c.Root.Exists("/run/.containerenv"):
		return "container", "Podman"
	case manager == "docker" || c.Root.Exists("/.dockerenv"):
		return "container", "Docker"
	case c.Root.Exists("/proc/vz/version"):
		return "openvzhn", ""
	case c.Root.Exists("/proc/vz/veinfo"):
		return "openvzve", ""
	}
	return "", ""
}

func (c collector) hypervisor() (kind, subtype string) {
	if c.Root.Text("/sys/hypervisor/type") == "xen" {
		switch {
		case strings.Contains(c.Root.Text("/proc/xen/capabilities"), "control_d"):
			return "xen", "Xen Dom0"
		case c.Text("productname") == "HVM domU":
			return "xen", "Xen HVM DomU"
		}
		return "xen", "Xen PV DomU"
	}
	firmware := c.Text("manufacturer") + " " + c.Text("productname") + " " + c.Text("biosvendor")
	if strings.Contains(firmware, "Amazon EC2") && !strings.Contains(firmware, ".metal") {
		return "Nitro", "Amazon EC2"
	}
	for _, known := range [][3]string{
		{"VirtualBox", "VirtualBox"}, {"VMware", "VMware"}, {"Virtual Machine", "VirtualPC"}, {"Parallels", "Parallels"},
		{"Google Compute", "gce"}, {"BHYVE", "bhyve"}, {"RHEV", "kvm", "rhev"}, {"oVirt", "kvm", "ovirt"},
		{"Nutanix", "kvm", "Nutanix AHV"}, {"QEMU", "kvm"}, {"KVM", "kvm"}, {"OpenStack", "kvm"},
	} {
		if strings.Contains(firmware, known[0]) {
			return known[1], known[2]
		}
	}
	if c.List("cpu_flags").Contains("hypervisor") {
		return "kvm", "" // the others all name themselves in the firmware
	}
	return "physical", ""
}
