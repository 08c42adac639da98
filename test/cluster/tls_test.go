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
	"syscall"
	"testing"
	"time"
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
