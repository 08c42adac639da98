//go:build cluster

package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// writeCertificate makes name.crt and name.key, which are their own authority.
func (r *rig) writeCertificate(name string) {
	public, private, err := ed25519.GenerateKey(nil)
	r.must(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = name
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	r.must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	r.must(err)
	r.must(r.Write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))))
	r.must(r.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
}

func TestTLSAndCredentials(t *testing.T) {
	r := newRig(t)
	r.writeCertificate("server")
	r.writeCertificate("client")
	r.must(r.Write("n0.conf", fmt.Sprintf("listen: %q\njetstream { store_dir: %q, max_file_store: 4GB }\nauthorization { user: salt, password: sesame }\n"+
		"tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true }\n",
		r.servers[0], r.Path("n0"), r.Path("server.crt"), r.Path("server.key"), r.Path("client.crt"))))
	r.must(r.LaunchServer(0))
	start := func(authority, password string) {
		r.must(r.Write("password", password+"\r\n"))
		r.must(r.Write("m0/master.d/cluster.conf", fmt.Sprintf(
			"cluster: {servers: ['tls://%s'], replicas: 1, ca_file: %s, cert_file: %s, key_file: %s, user: salt, password_file: %s}\n",
			r.servers[0], r.Path(authority+".crt"), r.Path("client.crt"), r.Path("client.key"), r.Path("password"))))
		r.must(r.LaunchMaster(0))
	}
	start("client", "sesame")
	r.awaitLog(Master(0), "unknown authority")
	r.must(r.Stop(Master(0), syscall.SIGTERM))
	start("server", "barley")
	r.awaitLog(Master(0), "Authorization Violation")
	r.must(r.Stop(Master(0), syscall.SIGTERM))
	start("server", "sesame")
	r.must(r.AwaitMembers(0, 1))
}

// TestCredentialsFile gives the master only the permissions that docs/cluster.md names.
func TestCredentialsFile(t *testing.T) {
	r := newRig(t)
	pair := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		keys, err := nkeys.CreatePair(kind)
		r.must(err)
		public, err := keys.PublicKey()
		r.must(err)
		return keys, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		signed, err := claims.Encode(by)
		r.must(err)
		return signed
	}
	operator, operatorID := pair(nkeys.PrefixByteOperator)
	_, systemID := pair(nkeys.PrefixByteAccount)
	account, accountID := pair(nkeys.PrefixByteAccount)
	stranger, _ := pair(nkeys.PrefixByteAccount)
	user, userID := pair(nkeys.PrefixByteUser)
	accountClaims, userClaims := jwt.NewAccountClaims(accountID), jwt.NewUserClaims(userID)
	accountClaims.Limits.DiskStorage = jwt.NoLimit
	userClaims.Pub.Allow.Add("brine.>", "$JS.API.>")
	userClaims.Sub.Allow.Add("brine.>")
	r.must(r.Write("n0.conf", fmt.Sprintf("listen: %q\njetstream { store_dir: %q, max_file_store: 4GB }\n"+
		"operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload { %[4]s: %q, %s: %q }\n", r.servers[0], r.Path("n0"),
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID, sign(jwt.NewAccountClaims(systemID), operator), accountID, sign(accountClaims, operator))))
	r.must(r.LaunchServer(0))
	for i := range 2 {
		r.must(r.Write(Master(i)+"/master.d/cluster.conf",
			fmt.Sprintf("cluster: {servers: ['nats://%s'], replicas: 1, credentials_file: %s}\n", r.servers[0], r.Path("master.creds"))))
	}
	if output, err := r.Command(Master(0), "salt-master").CombinedOutput(); err == nil || !strings.Contains(string(output), "master.creds") {
		t.Fatalf("a missing file gave %v: %s", err, output)
	}
	issue := func(by nkeys.KeyPair) {
		seed, err := user.Seed()
		r.must(err)
		text, err := jwt.FormatUserConfig(sign(userClaims, by), seed)
		r.must(err)
		r.must(r.Write("master.creds", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")))
	}
	issue(stranger)
	r.must(r.LaunchMaster(0))
	r.awaitLog(Master(0), "Authorization Violation")
	issue(account) // a new file needs no restart
	r.must(r.AwaitMembers(0, 1))
	r.must(r.CopyKey(0, 1))
	r.must(r.LaunchMaster(1))
	r.must(r.AwaitMembers(1, 2))
}
