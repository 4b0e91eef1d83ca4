package bench

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/publish/outbox"
)

// BenchmarkPage asks for what the page does, again and again, while a still 1080p stream is watched.
func BenchmarkPage(b *testing.B) {
	r, address := newRig(b), testkit.FreeAddress(b)
	d := r.daemon("EDGED_SOURCE="+r.stream(cameraClip(b, "1080p", "H.264", true)), "EDGED_HTTP_LISTEN="+address)
	defer d.stop()
	d.results.await(1)
	for _, path := range []string{"", "api/status", "api/timeline", "metrics", "api/cameras/main/picture"} {
		b.Run("/"+path, func(b *testing.B) {
			var delays []float64
			u := d.during(func() {
				for end := time.Now().Add(3 * time.Second); time.Now().Before(end); {
					start := time.Now()
					request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+address+"/"+path, nil)
					require.NoError(b, err)
					response, err := http.DefaultClient.Do(request)
					require.NoError(b, err)
					_, err = io.Copy(io.Discard, response.Body)
					require.NoError(b, err)
					require.NoError(b, response.Body.Close())
					require.Equal(b, http.StatusOK, response.StatusCode)
					delays = append(delays, api.Milliseconds(time.Since(start)))
				}
			})
			report(b, map[string]float64{"ms": median(delays), "CPU-ms": 1000 * u.CPUSeconds / float64(len(delays))})
		})
	}
}

// BenchmarkReplay starts a daemon whose outbox has events that wait, and times them to a subscriber.
func BenchmarkReplay(b *testing.B) {
	for _, count := range []int{100, 10_000} {
		b.Run(fmt.Sprint("events=", count), func(b *testing.B) {
			r := newRig(b)
			state := b.TempDir()
			settings := []string{"EDGED_STATE_DIR=" + state, "EDGED_DEVICE=replay", "EDGED_SOURCE=" + filesIn(b, cameraFrames(b, "VGA"))[0], "EDGED_FPS=1"}
			events := r.subscribe("edged/replay/+/+/event")
			first := r.daemon(settings...)
			events.await(1)
			first.stop()
			folders, err := filepath.Glob(state + "/*/*/outbox")
			require.NoError(b, err)
			require.Len(b, folders, 1)
			require.NoError(b, os.RemoveAll(folders[0]))
			require.NoError(b, os.CopyFS(folders[0], os.DirFS(fullOutbox(b, count))))

			d := r.daemon(settings...)
			events.await(1 + count)
			report(b, map[string]float64{
				"s": deliveries[struct{}](events)[count].arrived.Sub(d.started).Seconds(), "CPU-s": usageOf(b, d.Family()[:1]).CPUSeconds,
			})
			d.stop()
		})
	}
}

func fullOutbox(b *testing.B, count int) string {
	b.Helper()
	dir := filepath.Join(b.TempDir(), "outbox")
	events := outbox.Open(dir, 64<<20, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	go events.Run(ctx)
	for i := range count {
		events.Add(api.Event{ZoneID: api.ZoneID{Camera: "main", Zone: "all"}, Label: fmt.Sprint("label ", i), Time: time.Now(), Model: "resnet18"})
	}
	testkit.Until(b, "the events to be stored", func() bool {
		health, _ := events.Health()
		return health.Backlog == uint64(count)
	})
	return dir
}
