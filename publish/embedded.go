package publish

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/packets"
)

const (
	embeddedUser   = "edged"
	maxPacketBytes = 4 << 20
	maxClients     = 256
	maxPending     = 1024
	// lastWords lets subscribers receive "offline" before the broker hangs up on them.
	lastWords = 100 * time.Millisecond
)

// Embedded returns how to reach the embedded broker that listens on address.
func Embedded(address, password string) Broker {
	if host, port, _ := net.SplitHostPort(address); host == "" || net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	b := Broker{address: "mqtt://" + address}
	if password != "" {
		b.Username, b.Password = embeddedUser, password
	}
	return b
}

// StartEmbedded runs a broker until stop is called. If password is empty, it lets everyone in.
func StartEmbedded(ctx context.Context, address, password string) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is taken: if a broker runs there, set EDGED_BROKER=%s; else move the embedded one with EDGED_MQTT_LISTEN",
			address, Embedded(address, ""))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: check EDGED_MQTT_LISTEN", err)
	}
	limits := mochi.NewDefaultServerCapabilities()
	limits.MaximumMessageExpiryInterval = 0 // Otherwise retained labels vanish after a day.
	limits.MaximumPacketSize, limits.MaximumClients = maxPacketBytes, maxClients
	limits.MaximumClientWritesPending, limits.MaximumInflight = maxPending, maxPending
	server := mochi.New(&mochi.Options{Capabilities: limits, Logger: slog.New(slog.DiscardHandler)})
	if err := errors.Join(server.AddHook(&login{password: password}, nil), server.Serve()); err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	ctx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var clients sync.WaitGroup
	clients.Go(func() { accept(ctx, listener, server, &clients) })
	return func() {
		time.Sleep(lastWords)
		listener.Close()
		hangUp()
		clients.Wait()
		server.Close()
	}, nil
}

// accept stands in for mochi's listeners, which give up at the first error, and wait at shutdown for silent clients.
func accept(ctx context.Context, listener net.Listener, server *mochi.Server, clients *sync.WaitGroup) {
	for {
		connection, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // Out of descriptors, for now.
			continue
		}
		clients.Go(func() {
			defer context.AfterFunc(ctx, func() { connection.Close() })()
			_ = connection.SetDeadline(time.Now().Add(connectTimeout)) // Until the client names its keep-alive.
			_ = server.EstablishConnection("tcp", connection)
		})
	}
}

// login admits the one user to every topic.
type login struct {
	auth.AllowHook
	password string
}

func (l *login) OnConnectAuthenticate(_ *mochi.Client, connect packets.Packet) bool {
	return l.password == "" ||
		string(connect.Connect.Username) == embeddedUser && subtle.ConstantTimeCompare(connect.Connect.Password, []byte(l.password)) == 1
}
