package camera

import (
	"bytes"
	"image"
	"image/jpeg"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

// ask replaces the plan by one with a look.
func (w *watched) ask(look int) {
	plan := *w.plan.Load()
	plan.Number, plan.Look = plan.Number+1, look
	w.plan.Store(&plan)
	select {
	case w.urgent <- struct{}{}:
	default:
	}
}

func isAnswer(reply wire.Reply) bool { return reply.Look != 0 }

func TestALookIsAnsweredOnceAndWithoutWaitingForAHeartbeat(t *testing.T) {
	t.Parallel()
	var picture atomic.Pointer[[]byte]
	picture.Store(new(flat(t, 0)))
	camera := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*picture.Load()) })
	first, second := whole, whole
	first.ID, second.ID = 7, 3
	w := watch(t, source(t, camera), wire.Plan{Interval: wire.OnlyWhenAsked, Boxes: []wire.Box{first, second}})
	assert.Empty(t, w.next().Crops)
	for look := 1; look <= 10; look++ {
		level := look / 2 * 40 // Every other look sees no change.
		picture.Store(new(flat(t, level)))
		time.Sleep(50 * time.Millisecond) // Lets the next request go out first.
		asked := time.Now()
		w.ask(look)
		reply := w.until(hasCrop)
		assert.Equal(t, look, reply.Look)
		assert.WithinRange(t, reply.Captured, asked, time.Now())
		assert.Contains(t, reply.Captured.String(), "m=", "a monotonic reading")
		require.Len(t, reply.Crops, 2)
		assert.Equal(t, []int{7, 3}, []int{reply.Crops[0].Box, reply.Crops[1].Box})
		assert.InDelta(t, level, reply.Crops[1].RGB[0], 2)
		if look == 1 {
			defer func() { assert.Less(t, time.Since(asked), 9*wire.Heartbeat) }()
		}
	}
	idle := w.next()
	assert.Zero(t, idle.Look)
	assert.Empty(t, idle.Crops)
}

func TestASnapshotInFlightAnswersNoLook(t *testing.T) {
	t.Parallel()
	var level atomic.Int32
	camera := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		picture := flat(t, int(level.Load()))
		time.Sleep(500 * time.Millisecond)
		_, _ = w.Write(picture)
	})
	w := watch(t, source(t, camera), always())
	w.next()
	time.Sleep(200 * time.Millisecond)
	level.Store(200)
	w.ask(1)
	assert.InDelta(t, 200, w.until(isAnswer).Crops[0].RGB[0], 2)
}

func TestRotationAndSnapshots(t *testing.T) {
	t.Parallel()
	photo := testkit.Write(t, "photo.jpg", asJPEG(t, quarters(green, white, red, blue)))
	video := testkit.FFmpeg(t, "video.mp4", "-loop", "1", "-i", photo, "-frames:v", "9", "-pix_fmt", "yuv420p")
	all, corner := whole, whole
	all.SnapshotSide = 200
	corner.Area, corner.SnapshotSide = wire.Area{Width: 0.5, Height: 0.125}, 200
	for _, location := range []string{photo, video} {
		crops := watch(t, with(t, location, Options{Rotate: 90}), wire.Plan{Boxes: []wire.Box{all, corner}}).next().Crops
		assertQuarters(t, crops[0].RGB, location, red, green, blue, white)
		assertQuarters(t, crops[1].RGB, location, red, red, red, red)
		for i, want := range []image.Point{{100, 200}, {80, 40}} {
			snapshot, err := jpeg.Decode(bytes.NewReader(crops[i].JPEG))
			require.NoError(t, err)
			assert.Equal(t, want, snapshot.Bounds().Size())
			r, _, b, _ := snapshot.At(5, 5).RGBA()
			assert.Greater(t, r, 10*b)
		}
	}
}

func TestALookThatWasPutOffIsMadeUpForInOrder(t *testing.T) {
	t.Parallel()
	// The scene changes 0.7 s before every other key frame.
	address := testkit.FreeAddress(t)
	testkit.Stream(t, testkit.RTSPServer(t, address), address, testkit.Write(t, "photo.jpg", flat(t, 40)),
		"-vf", "scale=160:120,negate=enable='gt(mod(n+7,80),39)'", "-g", "20", "-tune", "zerolatency")
	w := watch(t, source(t, "rtsp://"+address+"/camera"), wire.Plan{Interval: 200 * time.Millisecond, Patience: 1200 * time.Millisecond, Boxes: []wire.Box{whole}})
	w.until(hasCrop)
	change := w.until(func(r wire.Reply) bool { return hasCrop(r) && time.Since(r.Captured) > 400*time.Millisecond })
	next := w.next()
	assert.Empty(t, next.Crops)
	assert.Zero(t, change.Dropped+next.Dropped)
	assert.WithinRange(t, next.Captured, change.Captured, change.Captured.Add(time.Second))
}
