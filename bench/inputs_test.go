package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

// The encodings are those of ../shared/peers/setup: sensor noise, no B-frames, and a key frame every 2 s.
const (
	noise = "noise=alls=4:allf=t"
	h264  = "-c:v libx264 -preset veryfast -bf 0 -g 50 -sc_threshold 0 -pix_fmt yuv420p"
	h265  = "-c:v libx265 -preset ultrafast -x265-params bframes=0:keyint=50:scenecut=0:open-gop=0:log-level=error -pix_fmt yuv420p"
	mjpeg = "-c:v mjpeg -q:v 3 -pix_fmt yuvj422p"
)

var sizes = map[string]string{"VGA": "640:480", "1080p": "1920:1080", "4K": "3840:2160"}

func peerClip(b testing.TB, name string) string { return testkit.Path(b, "build/peer", name) }

// input returns a file or folder that is made once, and kept in build/bench.
func input(b testing.TB, name string, create func(path string)) string {
	b.Helper()
	path, unfinished := testkit.Path(b, "build/bench", name), testkit.Path(b, "build/bench", "unfinished-"+name)
	if _, err := os.Stat(path); err != nil {
		require.NoError(b, os.RemoveAll(unfinished))
		create(unfinished)
		require.NoError(b, os.Rename(unfinished, path))
	}
	return path
}

func ffmpeg(b testing.TB, from, filters, options, to string) {
	b.Helper()
	require.NoError(b, os.MkdirAll(filepath.Dir(to), 0o700))
	testkit.Run(b, nil, "ffmpeg", slices.Concat([]string{"-v", "error", "-i", from, "-an", "-vf", filters}, strings.Fields(options), []string{to})...)
}

func encoded(b testing.TB, name, from, filters, options string) string {
	b.Helper()
	return input(b, name, func(path string) { ffmpeg(b, from, filters, options, path) })
}

// bottles is a video on which nothing was profiled: a hand moves bottles on a table.
func bottles(b testing.TB) string { return testkit.Shared(b, "data/video/bottle-detection.mp4") }

// cameraClip is 16 s of the bottles, or 4 s of their first frame with fresh noise.
func cameraClip(b testing.TB, size, codec string, still bool) string {
	b.Helper()
	name, filters, options := "moving", "", "-t 16 "
	if still {
		name, filters, options = "still", "loop=-1:1,", "-t 4 "
	}
	return encoded(b, fmt.Sprintf("%s-%s-%s.mp4", name, size, codec), bottles(b), filters+"fps=25,scale="+sizes[size]+","+noise,
		options+map[string]string{"H.264": h264, "H.265": h265}[codec])
}

// cameraFrames returns a folder with 4 s of the bottles, as a camera's JPEG frames.
func cameraFrames(b testing.TB, size string) string {
	b.Helper()
	return input(b, "frames-"+size, func(dir string) {
		ffmpeg(b, bottles(b), "trim=4,fps=25,scale="+sizes[size]+","+noise, "-frames:v 100 "+mjpeg, dir+"/%03d.jpg")
	})
}

func filesIn(b testing.TB, dir string) []string {
	b.Helper()
	paths, err := filepath.Glob(dir + "/*.[jJ][pP]*[gG]")
	require.NoError(b, err)
	require.NotEmpty(b, paths)
	return paths
}

// httpCamera sends JPEG frames in a loop: as a stream at /mjpeg, and one by one at /snapshot.
type httpCamera struct {
	url string
	mu  sync.Mutex
	// due has when each frame of the latest stream was to be sent.
	due []time.Time
}

func newHTTPCamera(b testing.TB, paths []string, period time.Duration) *httpCamera {
	b.Helper()
	var frames [][]byte
	for _, path := range paths {
		frames = append(frames, testkit.Read(b, path))
	}
	c, routes, started := &httpCamera{}, http.NewServeMux(), time.Now()
	routes.HandleFunc("/snapshot", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(frames[int(time.Since(started)/period)%len(frames)])
	})
	routes.HandleFunc("/mjpeg", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=frame")
		for i, due := 0, time.Now(); r.Context().Err() == nil; i, due = i+1, due.Add(period) {
			time.Sleep(time.Until(due))
			c.mu.Lock()
			c.due = append(c.due[:min(i, len(c.due))], due)
			c.mu.Unlock()
			frame := frames[i%len(frames)]
			fmt.Fprintf(w, "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n", len(frame), frame)
			_ = http.NewResponseController(w).Flush()
		}
	})
	server := httptest.NewServer(routes)
	b.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// taught returns a model of classes, each of which is what some filters make of a video.
func taught(b testing.TB, name, video string, classes map[string]string) string {
	b.Helper()
	dir := input(b, name, func(dir string) {
		for class, filters := range classes {
			ffmpeg(b, video, filters, "-vsync vfr -frames:v 20 -q:v 3", filepath.Join(dir, class, "%02d.jpg"))
		}
	})
	model := filepath.Join(b.TempDir(), name+".tflite")
	timeCommand(b, "teach", dir, "-o", model)
	return model
}

// smallModel is a taught one, which leaves the work around it in plain view.
func smallModel(b testing.TB) string {
	b.Helper()
	return taught(b, "upright", bottles(b), map[string]string{"upright": "fps=1/2", "overturned": "fps=1/2,vflip"})
}
