package publish

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"edged/internal/text"
)

// Certificates are PEM files, each optional. They are read for each connection, so that a renewal needs no restart.
type Certificates struct{ CA, Cert, Key string }

// Load reads the files.
func (c Certificates) Load() (*tls.Config, error) {
	config := &tls.Config{}
	if c.CA != "" {
		authorities, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, fmt.Errorf("EDGED_BROKER_CA: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(text.Decode(authorities))) {
			return nil, fmt.Errorf("EDGED_BROKER_CA: %s holds no certificate in PEM, which begins with -----BEGIN CERTIFICATE-----", c.CA)
		}
	}
	if c.Cert+c.Key != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, fmt.Errorf("EDGED_BROKER_CERT and EDGED_BROKER_KEY must name a certificate and its unencrypted key, in PEM: %w", err)
		}
		// Go would withhold a certificate whose authority the broker does not list.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// adviceFor says what to do about a connection that failed.
func (b Broker) adviceFor(err error) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return "check EDGED_BROKER_USERNAME and EDGED_BROKER_PASSWORD"
	case isInvalid && invalid.Reason == x509.Expired && time.Now().Before(invalid.Cert.NotBefore):
		return "this device's clock is behind: give it a time server"
	case isInvalid && invalid.Reason == x509.Expired:
		return "renew the broker's certificate, unless this device's clock is ahead"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "set EDGED_BROKER_CA to the certificate of the broker's authority"
	case errors.As(err, new(x509.HostnameError)):
		return "use a name in EDGED_BROKER that the broker's certificate lists as an alternative name"
	case strings.Contains(err.Error(), "remote error: tls"): // Go does not export the type of a peer's alert.
		return "the broker may want a client certificate that it trusts: check EDGED_BROKER_CERT and EDGED_BROKER_KEY"
	case b.IsEncrypted():
		return "check EDGED_BROKER, that the broker is running with TLS on that port, and whether it wants EDGED_BROKER_CERT"
	}
	return "check EDGED_BROKER, and that the broker is running"
}
