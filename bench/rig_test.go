package bench

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

var runtimes = []string{"litert", "openvino"}

// rig has a real broker and RTSP server.
type rig struct {
	*testing.B
	broker, rtsp string
	server       *testkit.Process
	// model is for edged and the baseline alike.
	model string
}

func newRig(b *testing.B) rig {
	b.Helper()
	r := rig{B: b, broker: testkit.FreeAddress(b), rtsp: testkit.FreeAddress(b), model: testkit.Built(b).Model()}
	testkit.Mosquitto(b, r.broker)
	r.server = testkit.RTSPServer(b, r.rtsp)
	return r
}

func uniqueName() string { return strings.ToLower(rand.Text()[:8]) }

// stream plays a clip in a loop, as it is encoded, and returns its address.
func (r rig) stream(clip string) string {
	name := uniqueName()
	url := "rtsp://" + r.rtsp + "/" + name
	testkit.Start(r, nil, "ffmpeg", "-v", "error", "-re", "-stream_loop", "-1", "-i", clip, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", url)
	testkit.Await(r, &r.server.Stdout, "[path "+name+"] stream is available")
	return url
}

// edged starts a command. The accelerator is the one setting that is taken from the environment.
func edged(b testing.TB, settings []string, arguments ...string) *testkit.Process {
	b.Helper()
	return testkit.Start(b, append(settings, "EDGED_ACCELERATOR="+os.Getenv("EDGED_ACCELERATOR")), testkit.Path(b, "bin/edged"), arguments...)
}

// timeCommand returns the seconds from start to exit.
func timeCommand(b testing.TB, arguments ...string) (*testkit.Process, float64) {
	b.Helper()
	start := time.Now()
	p := edged(b, nil, arguments...)
	require.Zero(b, p.Wait(), &p.Stderr)
	return p, time.Since(start).Seconds()
}

// inbox is a subscriber that notes when each message arrives.
type inbox struct {
	testkit.Subscriber
	b testing.TB
}

type delivery[T any] struct {
	arrived time.Time
	message T
}

func (r rig) subscribe(filter string) inbox {
	// A message that is retained proves that the subscription stands.
	ready := "ready/" + uniqueName()
	testkit.Run(r, nil, "mosquitto_pub", "-h", "127.0.0.1", "-p", testkit.Port(r.broker), "-t", ready, "-m", "{}", "-r", "-q", "1")
	in := inbox{testkit.Subscribe(r, r.broker, filter, "-t", ready, "-F", "%U %p"), r}
	testkit.Await(r, &in.Stdout, "{}\n")
	return in
}

func (in inbox) count() int { return len(in.Stdout.Lines()) - 1 }

func (in inbox) await(count int) {
	testkit.Until(in.b, fmt.Sprint(count, " messages"), func() bool { return in.count() >= count })
}

func deliveries[T any](in inbox) (all []delivery[T]) {
	for _, line := range in.Stdout.Lines()[1:] {
		stamp, payload, _ := strings.Cut(line, " ")
		sinceEpoch, err := time.ParseDuration(stamp + "s")
		require.NoError(in.b, err)
		d := delivery[T]{arrived: time.Unix(0, 0).Add(sinceEpoch)}
		require.NoError(in.b, json.Unmarshal([]byte(payload), &d.message))
		all = append(all, d)
	}
	return all
}

// daemon is `edged run`, with default settings but for those given.
type daemon struct {
	*testkit.Process
	b               testing.TB
	started         time.Time
	results, events inbox
}

func (r rig) daemon(settings ...string) daemon {
	name := uniqueName()
	d := daemon{b: r, results: r.subscribe("edged/" + name + "/+/+/result"), events: r.subscribe("edged/" + name + "/+/+/event"), started: time.Now()}
	d.Process = edged(r, slices.Concat([]string{"EDGED_BROKER=" + r.broker, "EDGED_DEVICE=" + name, "EDGED_MODEL=" + r.model, "EDGED_HTTP_LISTEN=" + testkit.FreeAddress(r)}, settings),
		"run", "--env-file", os.DevNull)
	return d
}

// withZones returns the setting for a state directory that has the zones.
func withZones(b testing.TB, zones ...string) string {
	b.Helper()
	dir := b.TempDir()
	testkit.WriteIn(b, dir, "zones.yaml", []byte("zones: ["+strings.Join(zones, ", ")+"]"))
	return "EDGED_STATE_DIR=" + dir
}

// usage is that of a contender and all its processes. Its JSON is the baseline's.
type usage struct {
	Labels     float64 `json:"labels"`
	Seconds    float64 `json:"wall_s"`
	CPUSeconds float64 `json:"cpu_s"`
	MemoryMB   float64 `json:"pss_mb"`
}

func (u usage) cpuPerLabelMS() float64 { return 1000 * u.CPUSeconds / u.Labels }

// corePercent is the share of one core.
func (u usage) corePercent() float64 { return 100 * u.CPUSeconds / u.Seconds }

func usageOf(b testing.TB, processes []procfs.Proc) (u usage) {
	b.Helper()
	for _, process := range processes {
		stat, err := process.Stat()
		require.NoError(b, err)
		memory, err := process.ProcSMapsRollup()
		require.NoError(b, err)
		u.CPUSeconds, u.MemoryMB = u.CPUSeconds+stat.CPUTime(), u.MemoryMB+float64(memory.Pss)/(1<<20)
	}
	return u
}

// during returns what the daemon uses while a function runs, and its memory at the end.
func (d daemon) during(run func()) usage {
	start, labels, before := time.Now(), d.results.count(), usageOf(d.b, d.Family())
	run()
	u := usageOf(d.b, d.Family())
	return usage{float64(d.results.count() - labels), time.Since(start).Seconds(), u.CPUSeconds - before.CPUSeconds, u.MemoryMB}
}

// measure starts at the first result, as the baseline's own figures leave its start out.
func (d daemon) measure(window time.Duration) usage {
	d.results.await(1)
	return d.during(func() { time.Sleep(window) })
}

// stop fails if a camera was lost on the way, which would have saved work.
func (d daemon) stop() {
	require.Zero(d.b, d.Stop(syscall.SIGTERM))
	require.NotContains(d.b, d.Stderr.String(), "level=ERROR")
	require.NotContains(d.b, d.events.Stdout.String(), `"label":"unavailable"`)
}

// baseline is ../shared/peers/pipeline.py.
type baseline struct {
	*testkit.Process
	b testing.TB
}

// gated has the baseline look 5 times a second at a clip of 25 frames, and classify only after a change.
var gated = []string{"--every", "5", "--gate"}

func python(b testing.TB) string { return testkit.Path(b, "build/peer/venv/bin/python") }

func (r rig) baseline(source, runtime string, threads int, window time.Duration, options ...string) baseline {
	return baseline{testkit.Start(r, nil, python(r), append([]string{
		testkit.Shared(r, "peers/pipeline.py"), source, r.model, "--runtime", runtime,
		"--threads", strconv.Itoa(threads), "--port", testkit.Port(r.broker), "--seconds", fmt.Sprint(window.Seconds()),
	}, options...)...), r}
}

func (p baseline) finish() (u usage) {
	require.Zero(p.b, p.Wait(), &p.Stderr)
	require.NoError(p.b, json.Unmarshal([]byte(p.Stdout.String()), &u))
	require.Positive(p.b, u.Labels, &p.Stderr)
	return u
}
