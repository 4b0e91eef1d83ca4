package publish

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/hooks/auth"
	"github.com/mochi-mqtt/server/v2/packets"

	"edged/internal/access"
	"edged/internal/api"
)

const (
	maxPacketBytes = 4 << 20
	maxClients     = 256
	maxPending     = 1024
	// lastWords lets subscribers receive "offline" before the broker hangs up on them.
	lastWords = 100 * time.Millisecond
)

// Embedded returns how to reach the embedded broker that listens on address.
func Embedded(address string, rules access.Rules) Broker {
	b := Broker{address: rules.LocalURL("mqtt", address)}
	if rules.Password != "" {
		b.Username, b.Password = api.User, rules.Password
	}
	if rules.Cert != "" {
		b.pinned = rules.ClientTLS()
	}
	return b
}

func newServer(rules access.Rules) (*mochi.Server, error) {
	limits := mochi.NewDefaultServerCapabilities()
	limits.MaximumMessageExpiryInterval = 0 // Otherwise retained labels vanish after a day.
	limits.MaximumPacketSize, limits.MaximumClients = maxPacketBytes, maxClients
	limits.MaximumClientWritesPending, limits.MaximumInflight = maxPending, maxPending
	server := mochi.New(&mochi.Options{Capabilities: limits, Logger: slog.New(slog.DiscardHandler)})
	return server, errors.Join(server.AddHook(&login{rules: rules}, nil), server.Serve())
}

// ServeEmbedded runs a broker until ctx ends, and closes the listener.
func ServeEmbedded(ctx context.Context, listener net.Listener, rules access.Rules) error {
	server, err := newServer(rules)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	open, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var clients sync.WaitGroup
	clients.Go(func() { accept(open, listener, server, &clients) })
	<-ctx.Done()
	time.Sleep(lastWords)
	listener.Close()
	hangUp()
	clients.Wait()
	return server.Close()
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
	rules access.Rules
}

func (l *login) OnConnectAuthenticate(_ *mochi.Client, connect packets.Packet) bool {
	return l.rules.Admits(string(connect.Connect.Username), string(connect.Connect.Password))
}
