package beacon

import (
	"cmp"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"brine/internal/bind"
	"brine/internal/value"
)

type certConfig struct {
	Files      []certFile `salt:"files"`
	NotifyDays int        `salt:"notify_days" default:"45"`
}

// certFile is a path, or a mapping of a path to its own notify_days.
type certFile struct {
	path       string
	NotifyDays *int `salt:"notify_days"`
}

// UnmarshalValue implements bind.Unmarshaler.
func (f *certFile) UnmarshalValue(v any) error {
	detailed, ok := v.(*value.Dict)
	if !ok {
		return bind.Into(v, &f.path)
	}
	for path := range detailed.Named() {
		f.path = path
		return bind.Into(detailed.Dict(path).Get("notify_days"), &f.NotifyDays)
	}
	return errors.New("want a path")
}

// CertInfo fires while certificates are within notify_days of their end.
func CertInfo() Kind {
	run := func(ctx context.Context, config certConfig, out *Sink) error {
		return out.Poll(ctx, func() error {
			var failures []error
			expiring := value.NewList(0)
			for _, file := range config.Files {
				cert, err := readCertificate(file.path)
				if err != nil {
					failures = append(failures, err)
					continue
				}
				limit := *cmp.Or(file.NotifyDays, &config.NotifyDays)
				if daysLeft := math.Floor(time.Until(cert.NotAfter).Hours() / 24); limit < 0 || daysLeft <= float64(limit) {
					expiring.Append(describeCertificate(file.path, cert))
				}
			}
			if expiring.Len() > 0 {
				out.Emit("", value.DictOf("certificates", expiring))
			}
			return errors.Join(failures...)
		})
	}
	return Def("cert_info", run, has("files", "Configuration for cert_info beacon must contain files option."))
}

// readCertificate reads the first certificate of a PEM file.
func readCertificate(path string) (*x509.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, rest := pem.Decode([]byte(strings.TrimPrefix(string(data), "\uFEFF")))
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cert, nil
}

func describeCertificate(path string, cert *x509.Certificate) *value.Dict {
	const raw, readable = "20060102150405Z", "2006-01-02 15:04:05Z"
	issuer, issuerParts := describeName(cert.Issuer)
	subject, subjectParts := describeName(cert.Subject)
	extensions := value.NewList(len(cert.Extensions))
	for _, extension := range cert.Extensions {
		name, text := describeExtension(cert, extension)
		extensions.Append(value.DictOf("ext_name", name, "ext_data", text))
	}
	return value.DictOf(
		"cert_path", path, "issuer", issuer, "issuer_dict", issuerParts,
		"notAfter_raw", cert.NotAfter.Format(raw), "notAfter", cert.NotAfter.Format(readable),
		"notBefore_raw", cert.NotBefore.Format(raw), "notBefore", cert.NotBefore.Format(readable),
		"serial_number", cert.SerialNumber, "signature_algorithm", signatureName(cert.SignatureAlgorithm),
		"subject", subject, "subject_dict", subjectParts, "version", cert.Version-1,
		"extensions", extensions, "has_expired", time.Now().After(cert.NotAfter))
}

func describeName(name pkix.Name) (string, *value.Dict) {
	short := map[string]string{
		"2.5.4.3": "CN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "street",
		"2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.17": "postalCode", "1.2.840.113549.1.9.1": "emailAddress", "0.9.2342.19200300.100.1.25": "DC",
	}
	var texts []string
	parts := value.NewDict(len(name.Names))
	for _, part := range name.Names {
		key, text := cmp.Or(short[part.Type.String()], part.Type.String()), fmt.Sprint(part.Value)
		texts = append(texts, key+`="`+text+`"`)
		parts.Set(key, text)
	}
	return strings.Join(texts, ","), parts
}

// signatureName is OpenSSL's name of an algorithm.
func signatureName(algorithm x509.SignatureAlgorithm) string {
	name := algorithm.String()
	if hash, ok := strings.CutSuffix(name, "-RSA"); ok {
		return strings.ToLower(hash) + "WithRSAEncryption"
	}
	if hash, ok := strings.CutPrefix(name, "ECDSA-"); ok {
		return "ecdsa-with-" + hash
	}
	if strings.HasSuffix(name, "RSAPSS") {
		return "rsassaPss"
	}
	return strings.ToUpper(name)
}

// describeExtension gives OpenSSL's name and text for the common extensions, and the OID and bytes of others.
func describeExtension(cert *x509.Certificate, extension pkix.Extension) (name, text string) {
	var items []string
	switch oid := extension.Id.String(); oid {
	case "2.5.29.14":
		return "subjectKeyIdentifier", colonHex(cert.SubjectKeyId)
	case "2.5.29.35":
		return "authorityKeyIdentifier", colonHex(cert.AuthorityKeyId)
	case "2.5.29.19":
		name, items = "basicConstraints", []string{"CA:" + strings.ToUpper(fmt.Sprint(cert.IsCA))}
		if cert.MaxPathLen >= 0 {
			items = append(items, fmt.Sprint("pathlen:", cert.MaxPathLen))
		}
	case "2.5.29.17":
		name, items = "subjectAltName", labelled(items, "DNS:", cert.DNSNames)
		items = labelled(labelled(labelled(items, "IP Address:", cert.IPAddresses), "email:", cert.EmailAddresses), "URI:", cert.URIs)
	case "2.5.29.15":
		name = "keyUsage"
		for bit, usage := range []string{"Digital Signature", "Non Repudiation", "Key Encipherment", "Data Encipherment",
			"Key Agreement", "Certificate Sign", "CRL Sign", "Encipher Only", "Decipher Only"} {
			if cert.KeyUsage&(1<<bit) != 0 {
				items = append(items, usage)
			}
		}
	case "2.5.29.37":
		name = "extendedKeyUsage"
		for _, usage := range cert.ExtKeyUsage {
			items = append(items, cmp.Or(map[x509.ExtKeyUsage]string{
				x509.ExtKeyUsageServerAuth: "TLS Web Server Authentication", x509.ExtKeyUsageClientAuth: "TLS Web Client Authentication",
				x509.ExtKeyUsageCodeSigning: "Code Signing", x509.ExtKeyUsageEmailProtection: "E-mail Protection",
			}[usage], usage.OID().String()))
		}
	default:
		return oid, colonHex(extension.Value)
	}
	return name, strings.Join(items, ", ")
}

func labelled[T any](texts []string, label string, items []T) []string {
	for _, item := range items {
		texts = append(texts, label+fmt.Sprint(item))
	}
	return texts
}

func colonHex(data []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", data), " ", ":") }
