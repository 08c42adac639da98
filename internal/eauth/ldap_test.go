package eauth

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"brine/internal/auth"
	"brine/test/harness"
)

const slapdConf = `
modulepath ROOT/usr/lib/ldap
moduleload back_mdb
include ROOT/etc/ldap/schema/core.schema
include ROOT/etc/ldap/schema/cosine.schema
include ROOT/etc/ldap/schema/nis.schema
objectclass ( 1.3.6.1.4.1.32473.1 NAME 'computer' STRUCTURAL MUST cn )
database mdb
suffix o=x
directory DIR
`

const entries = `dn: o=x|objectClass: organization|o: x
dn: ou=Groups,o=x|objectClass: organizationalUnit|ou: Groups
dn: cn=search,o=x|objectClass: person|cn: search|sn: s|userPassword: search-pass
dn: cn=ann,o=x|objectClass: person|cn: ann|sn: a|userPassword: secret
dn: cn=ops,ou=Groups,o=x|objectClass: posixGroup|cn: ops|gidNumber: 1|memberUid: ann
dn: cn=others,ou=Groups,o=x|objectClass: posixGroup|cn: others|gidNumber: 2|memberUid: bob
dn: cn=admins,o=x|objectClass: groupOfNames|cn: admins|member: cn=ann,o=x
dn: cn=WEB1.example,o=x|objectClass: computer|cn: WEB1.example`

// startSlapd runs Debian's OpenLDAP, from below SLAPD_ROOT if that is set.
func startSlapd(t *testing.T) (uri string) {
	root, dir := os.Getenv("SLAPD_ROOT"), t.TempDir()
	slapd, conf, socket := root+"/usr/sbin/slapd", filepath.Join(dir, "conf"), filepath.Join(dir, "s")
	if _, err := os.Stat(root + "/usr/lib/ldap/back_mdb.la"); err != nil {
		t.Skip("needs Debian's slapd")
	}
	if err := os.WriteFile(conf, []byte(strings.NewReplacer("ROOT", root, "DIR", dir).Replace(slapdConf)), 0o600); err != nil {
		t.Fatal(err)
	}
	add := exec.Command(slapd, "-T", "add", "-f", conf)
	add.Stdin = strings.NewReader(strings.NewReplacer("\n", "\n\n", "|", "\n").Replace(entries) + "\n")
	if output, err := add.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	server := exec.Command(slapd, "-d", "0", "-f", conf, "-h", "ldapi://"+url.PathEscape(socket))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(server.Process.Kill(), server.Wait()) })
	if err := harness.Until("slapd to listen", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	}); err != nil {
		t.Fatal(err)
	}
	return "ldapi://" + socket
}

func TestLDAP(t *testing.T) {
	common := "external_auth: {ldap: {ops%: [{'ldap(o=x)': [.*]}]}}\nauth.ldap.uri: " + startSlapd(t) + "\nauth.ldap.basedn: o=x\nauth.ldap.minion_stripdomains: [.example]"
	const searching = "|binddn: cn=search,o=x|bindpw: search-pass|filter: cn={{ username }}"
	for options, groups := range map[string]string{
		searching:                        "[ops]",
		"|binddn: 'cn={{username}},o=x'": "[ops]",
		"|anonymous: True|filter: (cn={{ username }})":                                                                           "[ops]",
		searching + "|activedirectory: True|accountattributename: cn|groupclass: groupOfNames":                                   "[admins]",
		searching + "|freeipa: True|accountattributename: member|group_basedn: o=x|group_filter: (member=cn={{ username }},o=x)": "[admins]",
	} {
		check := method(t, "ldap", common+strings.ReplaceAll(options, "|", "\nauth.ldap."))
		profile, err := check(t.Context(), "ann", "secret")
		if err != nil || fmt.Sprint(profile.Groups) != groups || profile.Targets.Text("ldap(o=x)") != "L@web1" {
			t.Errorf("%s: %v, %v", options, profile, err)
		}
		if _, err := check(t.Context(), "ANN", "secret"); err != nil { // which is why acl.Resembles exists
			t.Errorf("%s: %v", options, err)
		}
		for _, try := range [][2]string{{"ann", "guess"}, {"ann", ""}, {"an*", "secret"}, {"ann ", "secret"}, {"bob", "secret"}} {
			if _, err := check(t.Context(), try[0], try[1]); !errors.Is(err, auth.ErrWrong) {
				t.Errorf("%s: %q: %v", options, try, err)
			}
		}
	}
}
