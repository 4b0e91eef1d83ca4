// Package publish is edged's side of MQTT: its topics, the connection, and the embedded broker.
package publish

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"edged/internal/api"
)

const (
	keepAlive      = 15 * time.Second
	connectTimeout = 10 * time.Second
	ackTimeout     = 10 * time.Second
	// writeTimeout bounds how long paho's Publish blocks, and so how long a stop can take.
	writeTimeout = time.Second
)

// Broker is a broker's address, with the login for it. It prints without the login.
type Broker struct {
	address            string
	Username, Password string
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

// connection is one clean session. paho's own reconnecting is off: it reports success for messages that it has dropped.
type connection struct {
	mqtt.Client
	// alive ends with the connection, and has the cause.
	alive context.Context
	end   context.CancelCauseFunc
}

// connect dials. If willTopic is set, the broker will say "offline" there should the connection break.
func (b Broker) connect(ctx context.Context, clientID, willTopic string) (*connection, error) {
	c := &connection{}
	c.alive, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	options := mqtt.NewClientOptions().AddBroker(b.address).SetClientID(clientID).
		SetUsername(b.Username).SetPassword(b.Password).
		SetProtocolVersion(4).SetCleanSession(true).SetAutoReconnect(false).
		SetKeepAlive(keepAlive).SetConnectTimeout(connectTimeout).SetWriteTimeout(writeTimeout).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.end(fmt.Errorf("lost the connection to %s: %w", b, err)) })
	if willTopic != "" {
		options.SetWill(willTopic, api.Offline, 1, true)
	}
	c.Client = mqtt.NewClient(options)
	err := c.await(ctx, c.Connect(), 2*connectTimeout)
	if err == nil {
		return c, nil
	}
	c.close()
	advice := "check EDGED_BROKER, and that the broker is running"
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		advice = "check EDGED_BROKER_USERNAME and EDGED_BROKER_PASSWORD"
	} else if errors.As(err, new(x509.UnknownAuthorityError)) {
		advice = "put its authority's certificate into /usr/local/share/ca-certificates, and run update-ca-certificates"
	}
	return nil, fmt.Errorf("%s: %w: %s", b, err, advice)
}

func (c *connection) await(ctx context.Context, token mqtt.Token, timeout time.Duration) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.alive.Done():
		return context.Cause(c.alive)
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(timeout):
		return fmt.Errorf("the broker has not answered in %s", timeout)
	}
}

// close disconnects cleanly, so the broker drops the will.
func (c *connection) close() {
	const quiesceMilliseconds = 100
	c.Disconnect(quiesceMilliseconds)
	c.end(nil)
}
