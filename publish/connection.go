package publish

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"edged/internal/api"
)

const (
	keepAlive      = 15 * time.Second
	connectTimeout = 10 * time.Second
	// ackTimeout allows for a window of snapshots on a slow line. A dead line is the keep-alive's to find.
	ackTimeout  = 30 * time.Second
	echoTimeout = 5 * time.Second
	// window is how many messages may await their acknowledgement. Mosquitto allows 20.
	window = 16
)

// connection is one clean session. paho's own reconnecting is off: it reports success for messages that it has dropped.
type connection struct {
	mqtt.Client
	// alive ends with the connection, and has the cause.
	alive context.Context
	end   context.CancelCauseFunc
}

// connect dials. If willTopic is set, the broker will say "offline" there should the connection break.
func (b Broker) connect(ctx context.Context, clientID, willTopic string) (*connection, error) {
	certificates, err := b.Certificates.Load()
	if err != nil {
		return nil, err
	}
	address, host := b.resolveLocal(ctx)
	certificates.ServerName = host
	c := &connection{}
	c.alive, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	options := mqtt.NewClientOptions().AddBroker(address).SetClientID(clientID).
		SetUsername(b.Username).SetPassword(b.Password).SetTLSConfig(cmp.Or(b.pinned, certificates)).
		SetProtocolVersion(4).SetCleanSession(true).SetAutoReconnect(false).
		SetKeepAlive(keepAlive).SetConnectTimeout(connectTimeout).SetWriteTimeout(ackTimeout).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { c.end(fmt.Errorf("lost the connection to %s: %w", b, err)) })
	if willTopic != "" {
		options.SetWill(willTopic, api.Offline, 1, true)
	}
	c.Client = mqtt.NewClient(options)
	if err := c.await(ctx, 2*connectTimeout, func() []mqtt.Token { return []mqtt.Token{c.Connect()} }); err != nil {
		c.close()
		return nil, fmt.Errorf("%s: %w: %s", b, err, b.adviceFor(err))
	}
	return c, nil
}

// await makes calls and waits for their tokens. paho's calls can block themselves, which must not delay a stop.
func (c *connection) await(ctx context.Context, timeout time.Duration, calls func() []mqtt.Token) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the broker has not answered in %s", timeout))
	defer cancel()
	made := make(chan []mqtt.Token, 1)
	go func() { made <- calls() }()
	tokens, err := receive(ctx, c.alive, made)
	for i := 0; i < len(tokens) && err == nil; i++ {
		if _, err = receive(ctx, c.alive, tokens[i].Done()); err == nil {
			err = tokens[i].Error()
		}
	}
	return err
}

func receive[T any](ctx, alive context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-alive.Done():
		return value, context.Cause(alive)
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// send publishes in order, and returns once the broker has acknowledged all.
func (c *connection) send(ctx context.Context, messages ...message) error {
	for batch := range slices.Chunk(messages, window) {
		err := c.await(ctx, ackTimeout, func() (tokens []mqtt.Token) {
			for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
				tokens = append(tokens, c.Publish(batch[i].topic, batch[i].qos, batch[i].retain, batch[i].payload))
			}
			return tokens
		})
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// listen subscribes, and reports whether the broker refused a filter. Messages are handled one at a time.
func (c *connection) listen(ctx context.Context, filters []string, handle func(mqtt.Message)) (refused bool, err error) {
	atLeastOnce := map[string]byte{}
	for _, filter := range filters {
		atLeastOnce[filter] = 1
	}
	var token mqtt.Token
	err = c.await(ctx, ackTimeout, func() []mqtt.Token {
		token = c.SubscribeMultiple(atLeastOnce, func(_ mqtt.Client, m mqtt.Message) { handle(m) })
		return []mqtt.Token{token}
	})
	const failure = 0x80
	return err == nil && slices.Contains(slices.Collect(maps.Values(token.(*mqtt.SubscribeToken).Result())), failure), err
}

// echo sends a probe and waits for it to come back. A broker acknowledges even what its access list throws away.
func (c *connection) echo(ctx context.Context, topics Topics) error {
	probe, heard := message{topic: topics.of(probeTopic), payload: []byte(rand.Text()), qos: 1}, make(chan struct{}, 1)
	refused, err := c.listen(ctx, []string{probe.topic}, func(m mqtt.Message) {
		if slices.Equal(m.Payload(), probe.payload) && len(heard) == 0 {
			heard <- struct{}{}
		}
	})
	if refused {
		return topics.errNoEcho()
	}
	if err == nil {
		err = c.send(ctx, probe)
	}
	if err == nil {
		ctx, cancel := context.WithTimeoutCause(ctx, echoTimeout, topics.errNoEcho())
		defer cancel()
		_, err = receive(ctx, c.alive, heard)
	}
	return err
}

func (t Topics) errNoEcho() error {
	return fmt.Errorf("the broker took a test message and did not pass it on, so it may be throwing labels, events or commands away: "+
		"let its access list allow this user to read and write %s", t.All())
}

// RoundTrip connects beside any daemon of the device, and sends itself a message.
func RoundTrip(ctx context.Context, broker Broker, topics Topics) error {
	c, err := broker.connect(ctx, "edged-check-"+rand.Text()[:10], "")
	if err != nil {
		return err
	}
	defer c.close()
	return c.echo(ctx, topics)
}

// close disconnects cleanly, so the broker drops the will.
func (c *connection) close() {
	const quiesceMilliseconds = 100
	c.Disconnect(quiesceMilliseconds)
	c.end(nil)
}
