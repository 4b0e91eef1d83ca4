package bench

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"edged/internal/api"
)

// clipTime is the length of the baseline's H.264 clips.
const clipTime = time.Minute

// BenchmarkStreams has all contenders watch one stream at once, for one whole loop.
func BenchmarkStreams(b *testing.B) {
	for _, c := range []struct {
		clip  string
		limit float64
	}{{"quiet", 0.33}, {"busy", 0.5}} {
		b.Run(c.clip, func(b *testing.B) {
			r, theirs := newRig(b), rounds{}
			url, baselines := r.stream(peerClip(b, c.clip+".mp4")), map[string]baseline{}
			for _, runtime := range runtimes {
				baselines[runtime] = r.baseline(url, runtime, 1, clipTime, gated...)
			}
			d := r.daemon("EDGED_SOURCE=" + url)
			ours := d.measure(clipTime)
			d.stop()
			for runtime, p := range baselines {
				u := p.finish()
				theirs.add(fmt.Sprintf("baseline on %s, %.0f labels", runtime, u.Labels), u.CPUSeconds)
			}
			targets = append(targets, target{"RTSP, " + c.clip + ": CPU a minute", "s", ours.CPUSeconds, theirs.best("CPU s"), c.limit})
			report(b, map[string]float64{"labels": ours.Labels, "MB": ours.MemoryMB})
		})
	}
}

func cameras(count int, url string) (settings []string) {
	for i := range count {
		settings = append(settings, fmt.Sprintf("EDGED_CAMERA_C%d_SOURCE=%s", i, url))
	}
	return settings
}

// BenchmarkFourCameras takes the baselines' memory while all four run, so that what they share counts once.
func BenchmarkFourCameras(b *testing.B) {
	const window = 15 * time.Second
	r, theirs := newRig(b), rounds{}
	url := r.stream(peerClip(b, "busy.mp4"))
	d := r.daemon(cameras(4, url)...)
	ours := d.measure(window)
	d.stop()
	for _, runtime := range runtimes {
		var baselines []baseline
		for range 4 {
			baselines = append(baselines, r.baseline(url, runtime, 1, time.Hour, gated...))
		}
		time.Sleep(window)
		total := 0.0
		for _, p := range baselines {
			total += usageOf(b, p.Family()).MemoryMB
		}
		for _, p := range baselines {
			p.Stop(syscall.SIGKILL)
		}
		theirs.add("four baselines on "+runtime, total)
	}
	targets = append(targets, target{"Four 1080p cameras: memory", "MB", ours.MemoryMB, theirs.best("MB"), 0.4})
	report(b, nil)
}

// BenchmarkSameChanges runs two daemons on each stream, one of which skips nothing. It fails if the other misses
// a change of label, makes one up, or reports one over half a second later.
func BenchmarkSameChanges(b *testing.B) {
	const (
		mostLater = 500 * time.Millisecond
		table     = "crop=576:920:864:56"
		tableZone = "{name: table, box: [0.45, 0.052, 0.3, 0.852], model: %q}"
		lamp      = "drawbox=x=1500:y=300:w=40:h=40:c=red:t=fill"
		lampZone  = "{name: lamp, box: [0.7708, 0.2593, 0.0417, 0.0741], model: %q}"
	)
	quiet, busy := peerClip(b, "quiet.mp4"), peerClip(b, "busy.mp4")
	// The seconds at which the table is clearly free or occupied are model-labelled.
	atTable := fmt.Sprintf(tableZone, taught(b, "table", busy, map[string]string{
		"free":     "fps=1,select='lt(t,6)+between(t,20,22)+between(t,45,49)'," + table,
		"occupied": "fps=1/2,select='between(t,9,17)+between(t,26,42)'," + table,
	}))
	atLamp := fmt.Sprintf(lampZone, taught(b, "lamp", quiet, map[string]string{"off": "fps=1/3,crop=80:80:1480:280", "on": "fps=1/3," + lamp + ",crop=80:80:1480:280"}))
	// The lamp's period walks its start through the time between two key frames.
	blinking := func(name string, seconds float64) string {
		return encoded(b, name, quiet, fmt.Sprintf("%s:enable='gt(t,6)*lt(mod(t,6.24),%g)'", lamp, seconds), h264)
	}
	for _, c := range []struct{ name, clip, zone, hold string }{
		{"quiet", quiet, atTable, "0.4s"},
		{"busy", busy, atTable, "0.4s"},
		{"constant-bit-rate", encoded(b, "constant.mp4", busy, noise, h264+" -b:v 4M -minrate 4M -maxrate 4M -bufsize 4M -x264-params nal-hrd=cbr"), atTable, "0.4s"},
		{"small-zone", blinking("lamp.mp4", 1), atLamp, "0.4s"},
		{"small-zone-default-hold", blinking("slow-lamp.mp4", 1.6), atLamp, ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b)
			settings := []string{"EDGED_SOURCE=" + r.stream(c.clip), "EDGED_HOLD=" + c.hold}
			skipping := r.daemon(append(settings, withZones(b, c.zone))...)
			thorough := r.daemon(append(settings, withZones(b, c.zone), "EDGED_SKIP_UNCHANGED=false")...)
			var ours usage
			thorough.results.await(1)
			all := thorough.during(func() { ours = skipping.measure(clipTime - 3*time.Second) })
			skipping.stop()
			thorough.stop()
			got, want := deliveries[api.Event](skipping.events)[1:], deliveries[api.Event](thorough.events)[1:]
			if !assert.NotEmpty(b, want) || !assert.Equal(b, labelsOf(want), labelsOf(got)) {
				return
			}
			var later []time.Duration
			for i := range want {
				later = append(later, got[i].arrived.Sub(want[i].arrived))
			}
			assert.LessOrEqual(b, slices.Max(later), mostLater, later)
			report(b, map[string]float64{
				"changes": float64(len(want)), "most-ms-later": api.Milliseconds(slices.Max(later)),
				"core-%": ours.corePercent(), "unskipped-core-%": all.corePercent(),
			})
		})
	}
}

func labelsOf(events []delivery[api.Event]) string {
	var labels []string
	for _, event := range events {
		labels = append(labels, event.message.Label)
	}
	return strings.Join(labels, " ")
}
