package camera

import (
	"runtime/debug"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

func descriptors(t *testing.T, p procfs.Proc) int {
	t.Helper()
	n, err := p.FileDescriptorsLen()
	require.NoError(t, err)
	return n
}

func TestAWorkersMemoryStaysFlat(t *testing.T) {
	t.Parallel()
	frames := 1000
	if long {
		frames = 40_000
	}
	video := func(name string, options ...string) string {
		return testkit.FFmpeg(t, name, append([]string{"-f", "lavfi", "-i", "testsrc=s=160x120:r=500", "-frames:v", "2"}, options...)...)
	}
	for name, location := range map[string]string{
		"H.264 loop": video("a.mp4", "-pix_fmt", "yuv420p"),
		"MJPEG loop": video("a.avi", "-c:v", "mjpeg"),
		"pipeline":   "gst:videotestsrc ! video/x-raw,format=NV12,width=160,height=120,framerate=500/1",
	} {
		t.Run(name, func(t *testing.T) {
			// The race detector's own memory would hide a leak.
			program, pids := traced(t, Worker(testkit.Built(t).Worker()), "GOGC=10")
			plan := always()
			plan.Boxes[0].SnapshotSide, plan.PreviewWidth = 64, 64
			plan.Boxes = append(plan.Boxes, wire.Box{ID: 1, Area: wire.Whole, Width: 64, Height: 64})
			w := watchWith(t, program, with(t, location, Options{Rotate: 90}), plan)
			after := func(frames int) (kilobytes, open int) {
				kilobytes, open = 1<<30, 1<<30
				for i := range frames {
					// The least of the last frames leaves out what is in use for a moment.
					if w.next(); i >= frames-50 {
						p, err := procfs.NewProc(pids()[0])
						require.NoError(t, err)
						status, err := p.NewStatus()
						require.NoError(t, err)
						kilobytes, open = min(kilobytes, int(status.RssAnon>>10)), min(open, descriptors(t, p))
					}
				}
				return kilobytes, open
			}
			memory, open := after(300)
			laterMemory, laterOpen := after(frames)
			t.Logf("%d KiB, then %d KiB after %d frames", memory, laterMemory, frames)
			assert.Less(t, laterMemory-memory, 5000)
			assert.LessOrEqual(t, laterOpen, open+1)
		})
	}
}

func TestAttemptsLeaveNoDescriptorBehind(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // The collector would close forgotten files.
	self, err := procfs.Self()
	require.NoError(t, err)
	program, camera, plan := worker(t), source(t, "rtsp://"+testkit.FreeAddress(t)), always()
	attempt := func() {
		require.ErrorContains(t, program.Watch(t.Context(), camera, func() *wire.Plan { return &plan }, nil, func(wire.Reply) {}), "refused")
	}
	attempt()
	before := descriptors(t, self)
	for range 3 {
		attempt()
	}
	assert.LessOrEqual(t, descriptors(t, self), before)
}
