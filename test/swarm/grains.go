package swarm

import (
	"fmt"
	"strings"
	"sync"

	"brine/internal/value"
)

// Roles are the values of the role grain, which minions take in turn.
var Roles = []string{"web", "db", "cache", "queue"}

// commonGrains give a minion's grains about the size of a real machine's.
var commonGrains = sync.OnceValue(func() *value.Dict {
	flags := strings.Fields(`fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse sse2 ss ht
		syscall nx pdpe1gb rdtscp lm constant_tsc rep_good nopl xtopology nonstop_tsc cpuid tsc_known_freq pni pclmulqdq ssse3 fma cx16
		pcid sse4_1 sse4_2 x2apic movbe popcnt tsc_deadline_timer aes xsave avx f16c rdrand hypervisor lahf_lm abm 3dnowprefetch ssbd
		ibrs ibpb stibp fsgsbase tsc_adjust bmi1 avx2 smep bmi2 erms invpcid avx512f avx512dq rdseed adx smap clflushopt clwb avx512cd
		sha_ni avx512bw avx512vl xsaveopt xsavec xgetbv1 xsaves arat umip pku ospke`)
	return value.Freeze(value.DictOf(
		"os", "Debian", "os_family", "Debian", "oscodename", "bookworm", "osrelease", "12", "osmajorrelease", 12, "osarch", "amd64",
		"osfinger", "Debian-12", "osfullname", "Debian GNU/Linux", "osrelease_info", value.ListOf(12), "lsb_distrib_id", "Debian GNU/Linux",
		"lsb_distrib_release", "12", "lsb_distrib_codename", "bookworm", "kernel", "Linux", "kernelrelease", "6.1.0-18-amd64",
		"kernelversion", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1", "cpuarch", "x86_64", "cpu_model", "Simulated Processor", "num_cpus", 4,
		"cpu_flags", value.ListFrom(flags), "mem_total", 7936, "swap_total", 0, "virtual", "kvm", "init", "systemd", "ps", "ps -efHww",
		"path", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "shell", "/bin/sh", "username", "root", "groupname", "root",
		"uid", 0, "gid", 0, "domain", "example.com", "saltversion", "3008.2", "saltversioninfo", value.ListOf(3008, 2),
		"locale_info", value.DictOf("defaultlanguage", "en_US", "defaultencoding", "UTF-8", "detectedencoding", "utf-8", "timezone", "UTC"),
		"dns", value.DictOf("nameservers", value.ListOf("192.0.2.53"), "search", value.ListOf("example.com"), "domain", ""),
		"disks", value.ListOf("vda"), "ssds", value.NewList(0), "gpus", value.NewList(0), "num_gpus", 0, "master", "127.0.0.1"))
})

func grainsOf(id string, index int) *value.Dict {
	address := fmt.Sprintf("10.0.%d.%d", index/250, 1+index%250)
	addresses := value.DictOf("lo", value.ListOf("127.0.0.1"), "eth0", value.ListOf(address))
	grains := commonGrains().Copy()
	grains.Update(value.DictOf(
		"id", id, "host", id, "nodename", id, "localhost", id, "fqdn", id+".example.com", "machine_id", fmt.Sprintf("%032x", index),
		"role", Roles[index%len(Roles)], "rack", index/40, "ipv4", value.ListOf(address, "127.0.0.1"), "fqdn_ip4", value.ListOf(address),
		"ip_interfaces", addresses, "ip4_interfaces", addresses))
	return value.Freeze(grains)
}
