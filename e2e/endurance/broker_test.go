package endurance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

// broker is a Mosquitto that keeps sessions and retained messages across a clean stop.
type broker struct {
	t                 *testing.T
	address, settings string
	process           *testkit.Process // nil while it is stopped
}

func startBroker(t *testing.T) *broker {
	t.Helper()
	b := &broker{t: t, address: testkit.FreeAddress(t)}
	b.settings = testkit.Write(t, "mosquitto.conf", fmt.Appendf(nil, "user root\nlistener %s 127.0.0.1\nallow_anonymous true\n"+
		"persistence true\npersistence_location %s/\nmax_queued_messages 0\n", testkit.Port(b.address), t.TempDir()))
	b.start()
	return b
}

// start does nothing if the broker runs.
func (b *broker) start() {
	if b.process == nil {
		b.process = testkit.Start(b.t, nil, "mosquitto", "-c", b.settings)
		testkit.AwaitListener(b.t, b.address)
	}
}

func (b *broker) stop() {
	require.Zero(b.t, b.process.Stop(syscall.SIGTERM))
	b.process = nil
}

func (b *broker) publish(topic, payload string, options ...string) {
	testkit.Run(b.t, nil, "mosquitto_pub",
		append([]string{"-h", "127.0.0.1", "-p", testkit.Port(b.address), "-q", "1", "-t", topic, "-m", payload}, options...)...)
}

// subscribe returns once the subscription stands, which a retained message proves.
func (b *broker) subscribe(filter string, options ...string) testkit.Subscriber {
	b.publish("subscribed", "yes", "-r")
	s := testkit.Subscribe(b.t, b.address, filter, append(options, "-t", "subscribed")...)
	testkit.Await(b.t, &s.Stdout, "subscribed ")
	return s
}

// delivery is an event as a subscriber got it.
type delivery struct {
	api.Event
	arrived time.Time
}

// recorder is a persistent subscriber to one device's events.
type recorder struct {
	t          *testing.T
	subscriber testkit.Subscriber
	linesRead  int
	// Repeats are known by their id, and only counted.
	first   []delivery
	seen    map[string]bool
	repeats int
}

func (b *broker) record(device string) *recorder {
	s := b.subscribe("edged/"+device+"/+/+/event", "-c", "-i", "recorder-"+device, "-F", "%t %U %p")
	return &recorder{t: b.t, subscriber: s, seen: map[string]bool{}}
}

// events returns the first deliveries so far.
func (r *recorder) events() []delivery {
	for _, line := range r.subscriber.Stdout.Lines()[r.linesRead:] {
		r.linesRead++
		fields := strings.SplitN(line, " ", 3)
		if fields[0] == "subscribed" {
			continue
		}
		seconds, err := strconv.ParseFloat(fields[1], 64)
		require.NoError(r.t, err)
		d := delivery{arrived: time.UnixMicro(int64(seconds * 1e6))}
		require.NoError(r.t, json.Unmarshal([]byte(fields[2]), &d.Event))
		if r.seen[d.ID] {
			r.repeats++
		} else {
			r.first, r.seen[d.ID] = append(r.first, d), true
		}
	}
	return r.first
}

// requireUnbroken checks that events have one epoch and count up from 1, and that each follows on its zone's last.
func requireUnbroken(t *testing.T, events []delivery) {
	t.Helper()
	last := map[api.ZoneID]string{}
	for i, event := range events {
		require.Equal(t, events[0].Epoch, event.Epoch, "the epoch of %+v", event.Event)
		require.EqualValues(t, i+1, event.Seq, "the number of %+v", event.Event)
		require.Equal(t, cmp.Or(last[event.ZoneID], api.Unavailable), event.Previous, "the label before %+v", event.Event)
		last[event.ZoneID] = event.Label
	}
}
