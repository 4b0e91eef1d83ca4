package e2e

import (
	"encoding/json"
	"image/color"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
)

const halves = "zones:\n- {name: left, camera: main, box: [0, 0, 0.5, 1]}\n- {name: right, camera: main, box: [0.5, 0, 0.5, 1]}\n"

// device is a daemon whose camera is a photo that the test paints, and whose model tells colours apart.
type device struct {
	*testkit.Process
	t                          *testing.T
	state, photo, broker, page string
	env                        []string
}

// newDevice starts nothing.
func newDevice(t *testing.T, env ...string) *device {
	t.Helper()
	d := &device{t: t, state: t.TempDir(), photo: filepath.Join(t.TempDir(), "view.png"), broker: testkit.FreeAddress(t), page: testkit.FreeAddress(t)}
	d.env = append([]string{
		"EDGED_SOURCE=" + d.photo, "EDGED_STATE_DIR=" + d.state, "EDGED_BROKER=" + d.broker, "EDGED_HTTP_LISTEN=" + d.page,
		"EDGED_MODEL=" + testkit.Write(t, "colours.tflite", colours.Model(t)), "EDGED_HOLD=200ms", "EDGED_HOLD_UNKNOWN=400ms",
	}, env...)
	d.show(colours.Red)
	return d
}

func (d *device) show(stripes ...color.RGBA) { colours.Show(d.t, d.photo, stripes...) }

func (d *device) write(name, content string) { testkit.WriteIn(d.t, d.state, name, []byte(content)) }

func (d *device) run(env ...string) *device {
	d.Process = start(d.t, "run", slices.Concat(d.env, env)...)
	return d
}

// edged runs another command with the device's settings.
func (d *device) edged(arguments ...string) *testkit.Process {
	env := append([]string{"EDGED_DEVICE=test", "EDGED_ACCELERATOR=cpu"}, d.env...)
	return testkit.Start(d.t, env, edged(d.t), append(arguments, "--env-file", os.DevNull)...)
}

// reload returns once the daemon has taken or refused what is in its files.
func (d *device) reload() {
	before := strings.Count(d.Stderr.String(), "zones and models")
	d.Signal(syscall.SIGHUP)
	testkit.Until(d.t, "the reload", func() bool { return strings.Count(d.Stderr.String(), "zones and models") > before })
}

func (d *device) withBroker() testkit.Subscriber {
	testkit.Mosquitto(d.t, d.broker)
	return d.subscribe()
}

// subscribe returns once the subscription holds.
func (d *device) subscribe(options ...string) testkit.Subscriber {
	subscriber := testkit.Subscribe(d.t, d.broker, "#", options...)
	testkit.Until(d.t, "the subscription", func() bool {
		d.publish("ping", "ping")
		return strings.Contains(subscriber.Stdout.String(), "ping ")
	})
	return subscriber
}

func (d *device) publish(topic, payload string, options ...string) {
	testkit.Run(d.t, nil, "mosquitto_pub", append([]string{"-p", testkit.Port(d.broker), "-q", "1", "-t", topic, "-m", payload}, options...)...)
}

// request sends headers as pairs of name and value.
func (d *device) request(method, path, body string, headers ...string) (status int, answer string) {
	d.t.Helper()
	testkit.AwaitListener(d.t, d.page)
	r, err := http.NewRequestWithContext(d.t.Context(), method, "http://"+d.page+path, strings.NewReader(body))
	require.NoError(d.t, err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(r)
	require.NoError(d.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(d.t, err)
	return response.StatusCode, string(data)
}

func (d *device) get(path string) string {
	d.t.Helper()
	status, answer := d.request(http.MethodGet, path, "")
	require.Equal(d.t, http.StatusOK, status, answer)
	return answer
}

func (d *device) health() api.Health { return parse[api.Health](d.t, d.get("/api/status")) }

func (d *device) events() []api.Event { return parse[[]api.Event](d.t, d.get("/api/events")) }

func (d *device) awaitEvents(count int) {
	testkit.Until(d.t, "the events", func() bool { return len(d.events()) >= count })
}

func (d *device) problems() string { return strings.Join(d.health().Problems, "\n") }

func (d *device) awaitProblem(text string) {
	d.t.Helper()
	testkit.Until(d.t, text, func() bool { return strings.Contains(d.problems(), text) })
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// awaitPayloads waits for a topic to have had at least so many messages.
func awaitPayloads(t *testing.T, subscriber testkit.Subscriber, topic string, count int) []string {
	t.Helper()
	testkit.Until(t, topic, func() bool { return len(subscriber.Payloads(topic)) >= count })
	return subscriber.Payloads(topic)
}
