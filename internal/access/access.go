// Package access is what edged's two listeners share: the password, TLS, and how this device reaches them.
package access

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"edged/internal/api"
)

// Rules say who may connect. The zero value lets everyone in, in plain text.
type Rules struct {
	Password string
	// Cert and Key are PEM files. They are read for each connection, so that a renewal needs no restart.
	Cert, Key string
}

// Admits checks a login.
func (r Rules) Admits(user, password string) bool {
	given, right := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(r.Password))
	return r.Password == "" || subtle.ConstantTimeCompare(given[:], right[:]) == 1 && user == api.User
}

// Certificate reads the pair of files.
func (r Rules) Certificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(r.Cert, r.Key)
	if err != nil {
		return nil, fmt.Errorf("EDGED_LISTEN_CERT and EDGED_LISTEN_KEY must name a certificate and its unencrypted key, in PEM: %w", err)
	}
	return &pair, nil
}

// Listen binds the address, with TLS if there is a certificate.
func (r Rules) Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil || r.Cert == "" {
		return listener, err
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.Certificate() }}), nil
}

// ClientTLS trusts the listeners' own certificate, whatever names it has, and no other.
func (r Rules) ClientTLS() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		own, err := r.Certificate()
		if err == nil && !bytes.Equal(own.Certificate[0], state.PeerCertificates[0].Raw) {
			err = errors.New("its certificate is not the one in EDGED_LISTEN_CERT")
		}
		return err
	}}
}

// LocalURL returns where this device reaches a listener. scheme gets an s if there is TLS.
func (r Rules) LocalURL(scheme, address string) string {
	if host, port, _ := net.SplitHostPort(address); host == "" || net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	if r.Cert != "" {
		scheme += "s"
	}
	return scheme + "://" + address
}
