// Package publish is edged's side of MQTT: its topics, the connection, and the embedded broker.
package publish

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os/exec"
	"strings"
)

// Broker is a broker's address, with the login for it. It prints without the login.
type Broker struct {
	address            string
	Username, Password string
	Certificates       Certificates
	// pinned, if set, takes the place of the certificates.
	pinned *tls.Config
}

var defaultPorts = map[string]string{"mqtt": "1883", "tcp": "1883", "mqtts": "8883", "ssl": "8883", "ws": "80", "wss": "443"}

// UnmarshalText reads mqtt(s):// or ws(s)://, or a bare host. Its errors never repeat the text, which may hold a password.
func (b *Broker) UnmarshalText(text []byte) error {
	location := string(text)
	if !strings.Contains(location, "://") {
		location = "mqtt://" + location
	}
	address, err := url.Parse(location)
	if err != nil || defaultPorts[address.Scheme] == "" || address.Hostname() == "" ||
		strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
		return errors.New("use an address such as mqtt://HOST:1883 (also mqtts, ws and wss), " +
			"with any login in EDGED_BROKER_USERNAME and EDGED_BROKER_PASSWORD")
	}
	password, _ := address.User.Password()
	*b = Broker{Username: address.User.Username(), Password: password}
	address.User, address.Host = nil, net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), defaultPorts[address.Scheme]))
	b.address = address.String()
	return nil
}

// IsSet reports whether the broker has an address.
func (b Broker) IsSet() bool { return b.address != "" }

func (b Broker) String() string {
	address, _, _ := strings.Cut(b.address, "?") // A WebSocket's query can hold a token.
	return address
}

// IsEncrypted reports whether the address asks for TLS.
func (b Broker) IsEncrypted() bool {
	scheme, _, _ := strings.Cut(b.address, "://")
	return scheme == "mqtts" || scheme == "ssl" || scheme == "wss"
}

// resolveLocal returns the address to dial, and the host's name. A .local name is looked up through the C library,
// since without cgo, Go knows nothing of multicast DNS.
func (b Broker) resolveLocal(ctx context.Context) (address, host string) {
	parsed, _ := url.Parse(b.address) // It was made from one.
	if host = parsed.Hostname(); strings.HasSuffix(strings.ToLower(host), ".local") {
		found, _ := exec.CommandContext(ctx, "getent", "ahostsv4", "--", host).Output() // If it finds none, dialling says so.
		if fields := strings.Fields(string(found)); len(fields) > 0 {
			parsed.Host = net.JoinHostPort(fields[0], parsed.Port())
		}
	}
	return parsed.String(), host
}
