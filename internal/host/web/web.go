// Package web builds the HTTP clients of downloads and of http.query.
package web

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"brine/internal/config"
)

// Options is how to reach servers. The zero value verifies TLS and has Salt's limits.
type Options struct {
	ConnectTimeout time.Duration
	// RequestTimeout covers a whole exchange, body included.
	RequestTimeout time.Duration
	// MaxBody is the largest response, in bytes.
	MaxBody int64
	// Proxy carries every request but those to the hosts in NoProxy.
	Proxy   *url.URL
	NoProxy []string
	// CABundle replaces the system's trusted certificates.
	CABundle   string
	SkipVerify bool
	// CertFile and KeyFile identify the client. One file may hold both.
	CertFile, KeyFile string
}

// OptionsOf reads the http_*, proxy_* and ca_bundle options.
func OptionsOf(cfg config.Files) Options {
	opts := Options{
		ConnectTimeout: cfg.HTTPConnectTimeout, RequestTimeout: cfg.HTTPRequestTimeout, MaxBody: cfg.HTTPMaxBody,
		NoProxy: cfg.NoProxy, CABundle: cfg.CABundle,
	}
	if cfg.ProxyHost != "" && cfg.ProxyPort != 0 {
		opts.Proxy = &url.URL{Scheme: "http", Host: net.JoinHostPort(cfg.ProxyHost, strconv.Itoa(cfg.ProxyPort))}
		if cfg.ProxyUsername != "" {
			opts.Proxy.User = url.UserPassword(cfg.ProxyUsername, cfg.ProxyPassword)
		}
	}
	return opts
}

// Client returns a client that keeps no connection open.
func (o Options) Client() (*http.Client, error) {
	secure, err := o.tlsConfig()
	if err != nil {
		return nil, err
	}
	connect := cmp.Or(o.ConnectTimeout, 20*time.Second)
	return &http.Client{
		Timeout: cmp.Or(o.RequestTimeout, time.Hour),
		Transport: &http.Transport{
			Proxy:               o.proxyFor,
			DialContext:         (&net.Dialer{Timeout: connect}).DialContext,
			TLSClientConfig:     secure,
			TLSHandshakeTimeout: connect,
			DisableKeepAlives:   true,
			DisableCompression:  true, // a .tar.gz served as gzip-encoded must arrive as it is
		},
	}, nil
}

func (o Options) proxyFor(request *http.Request) (*url.URL, error) {
	if slices.Contains(o.NoProxy, request.URL.Hostname()) {
		return nil, nil
	}
	return o.Proxy, nil
}

func (o Options) tlsConfig() (*tls.Config, error) {
	secure := &tls.Config{InsecureSkipVerify: o.SkipVerify}
	if o.CABundle != "" {
		bundle, err := os.ReadFile(o.CABundle)
		if err != nil {
			return nil, fmt.Errorf("read ca_bundle: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("ca_bundle %s holds no certificate", o.CABundle)
		}
	}
	if o.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		if err != nil {
			return nil, fmt.Errorf("load client certificate: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

// CopyBody writes a response's body to w, and fails if it is over MaxBody.
func (o Options) CopyBody(w io.Writer, response *http.Response) error {
	limit, size := cmp.Or(o.MaxBody, 100<<30), response.ContentLength
	if size <= limit {
		var err error
		if size, err = io.Copy(w, io.LimitReader(response.Body, limit+1)); err != nil {
			return err
		}
	}
	if size > limit {
		return fmt.Errorf("the response is over the limit of %d bytes", limit)
	}
	return nil
}
