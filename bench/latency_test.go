package bench

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

// slideshow is a camera whose scene changes every so many frames. A result is timed from the first frame of its scene,
// and matched with it by what it says, not by edged's own clock.
type slideshow struct {
	*httpCamera
	perScene int
	// classes has each scene's best class.
	classes []int
}

func newSlideshow(b *testing.B, rate int) slideshow {
	b.Helper()
	s, frames := slideshow{perScene: rate / 2}, []string(nil)
	for _, photo := range filesIn(b, testkit.Shared(b, "data/photos")) {
		frame := encoded(b, "1080p-"+filepath.Base(photo), photo, "scale="+sizes["1080p"]+","+noise, mjpeg)
		p, _ := timeCommand(b, "classify", "--json", frame)
		var answer api.Classified
		require.NoError(b, json.Unmarshal([]byte(p.Stdout.String()), &answer))
		if class := answer.Top[0].Index; !slices.Contains(s.classes, class) {
			s.classes, frames = append(s.classes, class), append(frames, slices.Repeat([]string{frame}, s.perScene)...)
		}
	}
	s.httpCamera = newHTTPCamera(b, frames, time.Second/time.Duration(rate))
	return s
}

// delays returns, in milliseconds, how long each scene took to show in a result. It leaves out those of the opening.
func delays[T any](s slideshow, results []delivery[T], shows func(result T, scene int) bool) (all []float64) {
	const opening = 4
	s.mu.Lock()
	defer s.mu.Unlock()
	for scene := opening; scene*s.perScene < len(s.due); scene++ {
		sent := s.due[scene*s.perScene]
		if i := slices.IndexFunc(results, func(d delivery[T]) bool { return d.arrived.After(sent) && shows(d.message, scene) }); i >= 0 {
			all = append(all, api.Milliseconds(results[i].arrived.Sub(sent)))
		}
	}
	return all
}

func (r rig) ourDelays(s slideshow, window time.Duration, settings ...string) []float64 {
	d := r.daemon(append(settings, "EDGED_SOURCE="+s.url+"/mjpeg", "EDGED_FPS=max")...)
	d.measure(window)
	d.stop()
	return delays(s, deliveries[api.Result](d.results), func(result api.Result, scene int) bool {
		return result.Top[0].Index == s.classes[scene%len(s.classes)]
	})
}

// BenchmarkLatency times 1080p MJPEG from a frame's sending to its result at a subscriber, at a rate that all can follow.
func BenchmarkLatency(b *testing.B) {
	const window = 10 * time.Second
	type peerResult struct{ Frame int }
	r, s, ours, theirs := newRig(b), newSlideshow(b, 10), rounds{}, rounds{}
	ours.add("edged run", median(r.ourDelays(s, window)))
	for _, runtime := range runtimes {
		for _, threads := range threadCounts {
			results := r.subscribe("peer/result")
			r.baseline(s.url+"/mjpeg", runtime, threads, window).finish()
			theirs.add(fmt.Sprintf("baseline on %s, %d threads", runtime, threads),
				median(delays(s, deliveries[peerResult](results), func(result peerResult, scene int) bool { return (result.Frame-1)/s.perScene == scene })))
		}
	}
	targets = append(targets, target{"MJPEG frame to result at a subscriber", "ms", ours.best("latency ms"), theirs.best("latency ms"), 0.5})
	report(b, nil)
}

// BenchmarkOverload sends frames several times faster than one thread classifies them. A queue would multiply the delay.
func BenchmarkOverload(b *testing.B) {
	const mostGrowth = 1.25 // The wait for the classification in hand varies by as much.
	rate := 2 * int(2000/bareModel(b, 1).LatencyMS)
	all := newRig(b).ourDelays(newSlideshow(b, rate), 40*time.Second, "EDGED_THREADS=1", "EDGED_SKIP_UNCHANGED=false")
	targets = append(targets, target{"The same under overload: last third against first", "ms", median(all[len(all)*2/3:]), median(all[:len(all)/3]), mostGrowth})
	report(b, map[string]float64{"frames/s": float64(rate)})
}
