package publish

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"edged/internal/api"
	"edged/internal/retry"
	"edged/publish/outbox"
)

// Each kind of passing message has its own queue, so that a flood of results costs no answer.
const (
	resultQueue   = 256
	snapshotQueue = 64
	answerQueue   = 8192
)

// A connection is brief if it ends within briefConnection. Several in a row are flapping.
const (
	briefConnection = 10 * time.Second
	flappingAfter   = 4
)

type message struct {
	topic   string
	payload []byte
	qos     byte
	retain  bool
}

// Options say where a publisher sends, and what.
type Options struct {
	Broker                   Broker
	Topics                   Topics
	HomeAssistant, Snapshots bool
	Outbox                   *outbox.Outbox
	// Announced is the last value that Remember was given, in an earlier run. Remember must not block.
	Announced Announced
	Remember  func(Announced)
	Log       *slog.Logger
}

// Publisher keeps a broker up to date with one device. None of its methods but Run waits for the broker.
type Publisher struct {
	Options
	retained                    *retained
	results, snapshots, answers chan message
	dropped                     atomic.Uint64

	mu          sync.Mutex
	connected   time.Time // zero while there is no connection
	connections uint64
	brief       int
	failure     error
	unheard     bool
}

// NewPublisher returns a publisher that is not yet connected.
func NewPublisher(o Options) *Publisher {
	return &Publisher{
		Options: o, retained: newRetained(o.Topics, o.Announced, o.Remember),
		results: make(chan message, resultQueue), snapshots: make(chan message, snapshotQueue), answers: make(chan message, answerQueue),
	}
}

// Announce says which cameras and zones there are, once each has its status or state. All others are cleared.
func (p *Publisher) Announce(cameras []Camera) {
	topics := []string{p.Topics.of(healthTopic)}
	for _, camera := range cameras {
		topics = append(topics, p.Topics.of(camera.Name, statusTopic))
		for _, zone := range camera.Zones {
			topics = append(topics, p.Topics.Label(camera.Name, zone.Name), p.Topics.of(camera.Name, zone.Name, stateTopic))
		}
	}
	var entities *discovery
	if p.HomeAssistant {
		entities = new(p.Topics.describe(cameras, p.Snapshots))
	}
	p.retained.keepOnly(topics, entities)
}

// CameraStatus sets a camera's status.
func (p *Publisher) CameraStatus(camera, status string) {
	p.retained.set(map[string]string{p.Topics.of(camera, statusTopic): status})
}

// State sets a zone's label and state.
func (p *Publisher) State(id api.ZoneID, state api.State) {
	state.Since = state.Since.UTC()
	p.retained.set(map[string]string{p.Topics.Label(id.Camera, id.Zone): state.Label, p.Topics.of(id.Camera, id.Zone, stateTopic): encode(state)})
}

// SetHealth sets the health topic.
func (p *Publisher) SetHealth(health api.Health) {
	p.retained.set(map[string]string{p.Topics.of(healthTopic): encode(health)})
}

// Result sends a classification at most once. It is dropped if the broker is away or slow, as are answers and snapshots.
func (p *Publisher) Result(id api.ZoneID, result api.Result) {
	p.offer(p.results, message{topic: p.Topics.of(id.Camera, id.Zone, resultTopic), payload: []byte(encode(result))})
}

// Answer sends a zone's reply to a look.
func (p *Publisher) Answer(id api.ZoneID, answer api.Answer) {
	p.offer(p.answers, message{topic: p.Topics.of(id.Camera, id.Zone, answerTopic), payload: []byte(encode(answer)), qos: 1})
}

// Snapshot sends a zone's picture.
func (p *Publisher) Snapshot(id api.ZoneID, jpeg []byte) {
	p.offer(p.snapshots, message{topic: p.Topics.of(id.Camera, id.Zone, snapshotTopic), payload: jpeg, qos: 1})
}

func (p *Publisher) offer(queue chan<- message, m message) {
	select {
	case queue <- m:
	default:
		p.dropped.Add(1)
	}
}

// Run connects, again and again, until ctx ends. Then it sends the last state and "offline".
// obey gets each command's camera and payload, and must not block.
func (p *Publisher) Run(ctx context.Context, obey func(camera string, payload []byte)) {
	retry.Forever(ctx, p.Log.With("broker", p.Broker), "the broker", func(ctx context.Context, up func()) error {
		err := p.attempt(ctx, obey, func() {
			up()
			p.mu.Lock()
			defer p.mu.Unlock()
			p.connected, p.connections, p.failure = time.Now(), p.connections+1, nil
		})
		if ctx.Err() == nil {
			p.noteEnd(err)
		}
		return err
	})
}

func (p *Publisher) noteEnd(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A broker that restarts refuses a connection in between. One that hands the session to a namesake does not.
	if p.brief++; p.connected.IsZero() || time.Since(p.connected) > briefConnection {
		p.brief = 0
	}
	if p.connected, p.failure = (time.Time{}), err; p.brief == flappingAfter {
		p.Log.Error(p.describeFlapping())
	}
}

func (p *Publisher) describeFlapping() string {
	return fmt.Sprintf("the broker keeps hanging up soon after each connection, as it does when two devices are named %s: "+
		"give each its own EDGED_DEVICE", p.Topics.Device)
}

// noteEcho records whether the probe came back.
func (p *Publisher) noteEcho(heard bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !heard && !p.unheard {
		p.Log.Warn(p.Topics.errNoEcho().Error())
	}
	p.unheard = !heard
}

// Health returns the figures, and what is wrong.
func (p *Publisher) Health() (h api.BrokerHealth, problems []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h = api.BrokerHealth{Address: p.Broker.String(), Connected: !p.connected.IsZero(), Connections: p.connections, Dropped: p.dropped.Load()}
	if p.failure != nil {
		problems = append(problems, "the broker is offline: "+p.failure.Error())
	}
	if p.brief >= flappingAfter && (!h.Connected || time.Since(p.connected) < briefConnection) {
		problems = append(problems, p.describeFlapping())
	}
	if p.unheard && h.Connected {
		problems = append(problems, p.Topics.errNoEcho().Error())
	}
	return h, problems
}
