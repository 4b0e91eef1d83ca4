package publish

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"edged/internal/api"
)

const (
	farewellTimeout = 300 * time.Millisecond
	// eventSpacing keeps a replay at 500 events a second, which a subscriber's queue at the broker can follow.
	eventSpacing = 2 * time.Millisecond
	// readAhead is how many events are taken from the outbox at once, since each taking reads a whole file.
	readAhead = 512
)

// session is a publisher's work on one connection.
type session struct {
	*Publisher
	*connection
	// sent has the retained payloads that the broker has been given.
	sent map[string]string
}

func (p *Publisher) attempt(ctx context.Context, obey func(camera string, payload []byte), up func()) error {
	waiting, _ := p.Outbox.Health()
	c, err := p.Broker.connect(ctx, p.Topics.clientID(), p.Topics.of(statusTopic))
	if err != nil {
		return err
	}
	defer c.close()
	s := session{p, c, map[string]string{}}
	defer s.farewell(ctx)
	for _, queue := range []chan message{p.results, p.snapshots, p.answers} {
		for len(queue) > 0 {
			<-queue // From before this connection, so no longer news.
			p.dropped.Add(1)
		}
	}
	restarted, err := s.subscribe(ctx, obey)
	if err == nil {
		err = s.update(ctx)
	}
	if err != nil {
		return err
	}
	up()

	ctx, fail := context.WithCancelCause(ctx)
	defer context.AfterFunc(c.alive, func() { fail(context.Cause(c.alive)) })()
	var tasks sync.WaitGroup
	tasks.Go(func() { fail(s.sendEvents(ctx, waiting.Seq)) })
	tasks.Go(func() { s.sweep(ctx) })
	fail(s.sendNews(ctx, restarted))
	tasks.Wait()
	return context.Cause(ctx)
}

// subscribe passes commands on, and finds old entities before their message is replaced. The channel tells when Home Assistant has started.
func (s session) subscribe(ctx context.Context, obey func(camera string, payload []byte)) (<-chan struct{}, error) {
	restarted := make(chan struct{}, 1)
	filters := []string{s.Topics.of("+", commandTopic)}
	if s.HomeAssistant {
		filters = append(filters, homeAssistantStatus, s.Topics.discovery())
	}
	// A refusal is no reason to stop publishing. The probe reports it.
	_, err := s.listen(ctx, filters, func(m mqtt.Message) {
		switch camera, isCommand := strings.CutPrefix(m.Topic(), s.Topics.of()); {
		case m.Topic() == s.Topics.discovery():
			var old discovery
			if m.Retained() && json.Unmarshal(m.Payload(), &old) == nil {
				s.retained.sweep(Announced{Components: platforms(old)})
			}
		case m.Retained() || len(m.Payload()) == 0:
		case isCommand:
			obey(strings.TrimSuffix(camera, "/"+commandTopic), m.Payload())
		case string(m.Payload()) == api.Online && len(restarted) == 0:
			restarted <- struct{}{}
		}
	})
	return restarted, err
}

// sweep has what an earlier installation left at the broker cleared, and checks that messages get through.
func (s session) sweep(ctx context.Context) {
	filters := []string{s.Topics.of("+", statusTopic), s.Topics.Label("+", "+"), s.Topics.of("+", "+", stateTopic)}
	_, err := s.listen(ctx, filters, func(m mqtt.Message) {
		if m.Retained() && len(m.Payload()) > 0 {
			s.retained.sweep(Announced{Topics: []string{m.Topic()}})
		}
	})
	if err == nil {
		err = s.echo(ctx, s.Topics) // It arrives after the retained messages.
	}
	if ctx.Err() == nil && s.alive.Err() == nil {
		s.noteEcho(err == nil)
		s.Unsubscribe(filters...)
	}
}

// sendNews sends all but events, until the connection fails.
func (s session) sendNews(ctx context.Context, restarted <-chan struct{}) (err error) {
	for err == nil {
		select {
		case <-restarted:
			clear(s.sent)
			err = s.update(ctx)
		case <-s.retained.changed:
			err = s.update(ctx)
		case m := <-s.results:
			err = s.send(ctx, m)
		case m := <-s.snapshots:
			err = s.send(ctx, m)
		case m := <-s.answers:
			err = s.send(ctx, append([]message{m}, drain(s.answers)...)...)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// update sends the retained topics that the broker lacks. The device's status goes last, so that
// "online" never vouches for a label that an earlier run left behind.
func (s session) update(ctx context.Context) error {
	messages, done := s.retained.pending(s.sent)
	if topic := s.Topics.of(statusTopic); s.sent[topic] != api.Online {
		messages, s.sent[topic] = append(messages, message{topic, []byte(api.Online), 1, true}), api.Online
	}
	if err := s.send(ctx, messages...); err != nil {
		clear(s.sent)
		return err
	}
	done()
	return nil
}

// sendEvents empties the outbox, until the connection fails. Those up to the given seq have had to wait.
func (s session) sendEvents(ctx context.Context, waited uint64) error {
	for {
		events, err := s.Outbox.Next(ctx, readAhead)
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(events, window) {
			if err := s.sendBatch(ctx, batch, waited); err != nil {
				return err
			}
		}
	}
}

func (s session) sendBatch(ctx context.Context, events []api.Event, waited uint64) error {
	paced := time.After(time.Duration(len(events)) * eventSpacing)
	var messages []message
	for _, event := range events {
		event.Replayed = event.Seq <= waited
		messages = append(messages, message{topic: s.Topics.of(event.Camera, event.Zone, eventTopic), payload: []byte(encode(event)), qos: 1})
	}
	if err := s.send(ctx, messages...); err != nil {
		return err
	}
	for _, event := range events {
		s.Outbox.Sent(event.Seq)
	}
	<-paced
	return nil
}

// farewell is needed because a clean disconnect sends no will. On a slow line, the status does not wait for the rest.
func (s session) farewell(ctx context.Context) {
	retained, _ := s.retained.pending(s.sent)
	for _, messages := range [][]message{append(drain(s.answers), retained...), {{s.Topics.of(statusTopic), []byte(api.Offline), 1, true}}} {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
		_ = s.send(ctx, messages...)
		cancel()
	}
}

// drain is for a queue's one reader.
func drain(queue <-chan message) (messages []message) {
	for len(queue) > 0 {
		messages = append(messages, <-queue)
	}
	return messages
}
