package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"edged/internal/api"
)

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
	atTable := fmt.Sprintf(tableZone, tableModel(b, "table", table))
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
