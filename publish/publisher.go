package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/internal/api"
	"edged/internal/retry"
)

const (
	resultQueue     = 64
	farewellTimeout = 500 * time.Millisecond
)

type message struct {
	topic   string
	payload []byte
}

// Publisher keeps a broker up to date with one device. None of its methods but Run waits for the broker.
type Publisher struct {
	broker Broker
	topics Topics
	log    *slog.Logger

	mu sync.Mutex
	// retained is the present value of each retained topic. Only that is ever sent, so an old state cannot win.
	retained map[string]string
	wake     chan struct{}
	results  chan message
	dropped  atomic.Int64
}

// NewPublisher returns a publisher that is not yet connected.
func NewPublisher(broker Broker, topics Topics, log *slog.Logger) *Publisher {
	return &Publisher{
		broker: broker, topics: topics, log: log,
		retained: map[string]string{}, wake: make(chan struct{}, 1), results: make(chan message, resultQueue),
	}
}

// CameraStatus sets a camera's status.
func (p *Publisher) CameraStatus(camera, status string) {
	p.retain(map[string]string{p.topics.of(camera, statusTopic): status})
}

// State sets a zone's label and state.
func (p *Publisher) State(camera, zone string, state api.State) {
	state.Since = state.Since.UTC()
	payload, _ := json.Marshal(state) // Fails only for NaN, which classifiers refuse.
	p.retain(map[string]string{p.topics.of(camera, zone, labelTopic): state.Label, p.topics.of(camera, zone, stateTopic): string(payload)})
}

func (p *Publisher) retain(values map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.retained, values)
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Result sends a classification at most once. It is dropped if the broker is away or slow.
func (p *Publisher) Result(camera, zone string, result api.Result) {
	result.Time = result.Time.UTC()
	payload, _ := json.Marshal(result) // As in State.
	select {
	case p.results <- message{p.topics.of(camera, zone, resultTopic), payload}:
	default:
		p.dropped.Add(1)
	}
}

// Dropped counts the results that were not sent.
func (p *Publisher) Dropped() int64 { return p.dropped.Load() }

// Run connects, again and again, until ctx ends. Then it sends the last state and "offline".
func (p *Publisher) Run(ctx context.Context) {
	retry.Forever(ctx, p.log.With("broker", p.broker), "the broker", p.attempt)
}

func (p *Publisher) attempt(ctx context.Context, up func()) error {
	status := p.topics.of(statusTopic)
	c, err := p.broker.connect(ctx, p.topics.clientID(), status)
	if err != nil {
		return err
	}
	defer c.close()
	sent := map[string]string{}
	defer func() {
		// A clean disconnect sends no will.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
		defer cancel()
		_ = p.update(ctx, c, sent, api.Offline)
	}()
	for len(p.results) > 0 {
		<-p.results // From before this connection, so no longer news.
		p.dropped.Add(1)
	}
	if err := p.update(ctx, c, sent, api.Online); err != nil {
		return err
	}
	up()
	for err == nil {
		select {
		case <-p.wake:
			err = p.update(ctx, c, sent, api.Online)
		case result := <-p.results:
			err = c.await(ctx, c.Publish(result.topic, 0, false, result.payload), ackTimeout)
		case <-c.alive.Done():
			err = context.Cause(c.alive)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return fmt.Errorf("%w; if this keeps happening, check that no other device is named %s", err, p.topics.Device)
}

// update sends the retained topics that differ from what this connection has sent. The device's status goes last,
// so that "online" never vouches for a label that an earlier run left behind.
func (p *Publisher) update(ctx context.Context, c *connection, sent map[string]string, status string) error {
	p.mu.Lock()
	present := maps.Clone(p.retained)
	p.mu.Unlock()
	topics := append(slices.Sorted(maps.Keys(present)), p.topics.of(statusTopic))
	present[p.topics.of(statusTopic)] = status
	for _, topic := range topics {
		if sent[topic] == present[topic] {
			continue
		}
		sent[topic] = present[topic]
		if err := c.await(ctx, c.Publish(topic, 1, true, present[topic]), ackTimeout); err != nil {
			return err
		}
	}
	return nil
}
