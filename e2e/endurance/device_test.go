package endurance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/layout"
	"edged/internal/testkit"
)

// usualPrograms have the race detector in the short forms.
func usualPrograms(t *testing.T) layout.Prefix {
	t.Helper()
	return form(testkit.Raced, testkit.Built)(t)
}

func edged(t *testing.T, programs layout.Prefix, env []string, arguments ...string) *testkit.Process {
	t.Helper()
	env = append([]string{"EDGED_ACCELERATOR=cpu", "EDGED_THREADS=1"}, env...)
	return testkit.Start(t, env, filepath.Join(string(programs), "bin/edged"), arguments...)
}

// device is a daemon, with a state directory that outlasts its processes.
type device struct {
	*testkit.Process
	t           *testing.T
	programs    layout.Prefix
	state, page string
	env         []string
}

func newDevice(t *testing.T, name string, b *broker, env ...string) *device {
	t.Helper()
	// The temporary folder may be in memory, where nothing is synced and no write is counted.
	state, err := os.MkdirTemp(testkit.Path(t, "build"), "endurance-") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(state) })
	d := &device{t: t, programs: usualPrograms(t), state: state, page: testkit.FreeAddress(t)}
	d.env = append([]string{"EDGED_DEVICE=" + name, "EDGED_BROKER=" + b.address, "EDGED_STATE_DIR=" + state, "EDGED_HTTP_LISTEN=" + d.page}, env...)
	return d
}

func (d *device) start() {
	d.Process = edged(d.t, d.programs, d.env, "run", "--env-file", os.DevNull)
	testkit.AwaitListener(d.t, d.page)
}

// box is left, top, width and height, as fractions of the picture.
type box [4]float64

// zone returns an entry of zones.yaml. more are further "key: value" pairs.
func zone(camera, name string, b box, more ...string) string {
	fields := fmt.Sprintf("camera: %s, name: %s, box: [%g, %g, %g, %g]", camera, name, b[0], b[1], b[2], b[3])
	return "  - {" + strings.Join(append([]string{fields}, more...), ", ") + "}\n"
}

func (d *device) setZones(zones ...string) {
	testkit.WriteIn(d.t, d.state, "zones.yaml", []byte("zones:\n"+strings.Join(zones, "")))
}

func (d *device) reload() {
	reloads := func() int { return strings.Count(d.Stderr.String(), "reloaded") }
	before := reloads()
	signal(d.t, d.Process, syscall.SIGHUP)
	testkit.Until(d.t, "the reload", func() bool { return reloads() > before })
}

func signal(t *testing.T, p *testkit.Process, s syscall.Signal) {
	t.Helper()
	require.NoError(t, syscall.Kill(p.Family()[0].PID, s))
}

func (d *device) get(path string, answer any) {
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, "http://"+d.page+path, nil)
	require.NoError(d.t, err)
	request.Close = true // An idle connection would count among the daemon's descriptors.
	response, err := (&http.Client{Timeout: testkit.Patience}).Do(request)
	require.NoError(d.t, err)
	defer response.Body.Close()
	require.Equal(d.t, http.StatusOK, response.StatusCode)
	require.NoError(d.t, json.NewDecoder(response.Body).Decode(answer))
}

func (d *device) health() (h api.Health) {
	d.get("/api/status", &h)
	return h
}

func (d *device) zones() (zones []api.ZoneHealth) {
	for _, camera := range d.health().Cameras {
		zones = append(zones, camera.Zones...)
	}
	return zones
}

func (d *device) awaitLabels() {
	testkit.Until(d.t, "a label for each zone", func() bool {
		return !slices.ContainsFunc(d.zones(), func(z api.ZoneHealth) bool { return z.Label == api.Unavailable })
	})
}

func (d *device) awaitConnection() {
	testkit.Until(d.t, "the daemon's connection", func() bool { return d.health().Broker.Connected })
}

func (d *device) awaitEmptyOutbox() {
	testkit.Until(d.t, "an empty outbox", func() bool { return d.health().Outbox.Backlog == 0 })
}
