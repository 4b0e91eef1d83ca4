package worker

import (
	"image"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocv.io/x/gocv"

	"edged/camera/wire"
	"edged/internal/testkit"
)

const sceneWidth, sceneHeight = 320, 240

// zones are the whole scene, and squares of 64, 24 and 12 pixels at (96, 96) that are enlarged for the model.
var zones = func() *wire.Plan {
	plan := &wire.Plan{Boxes: []wire.Box{{Area: wire.Whole, Width: 224, Height: 224}}}
	for i, side := range []float64{64, 24, 12} {
		area := wire.Area{Left: 96.0 / sceneWidth, Top: 96.0 / sceneHeight, Width: side / sceneWidth, Height: side / sceneHeight}
		plan.Boxes = append(plan.Boxes, wire.Box{ID: i + 1, Area: area, Width: 224, Height: 224})
	}
	return plan
}()

// scene is a textured view, through a sensor whose noise has the given standard deviation.
type scene struct {
	renderer
	noise  []int
	random *rand.Rand
	// shift moves the texture sideways.
	shift int
}

func newScene(noise float64) *scene {
	s := &scene{noise: make([]int, 1<<20), random: rand.New(rand.NewPCG(1, 2))}
	for i := range s.noise {
		s.noise[i] = int(math.Round(s.random.NormFloat64() * noise))
	}
	return s
}

// changed returns the IDs of the zones that are delivered when a part of the scene is brighter by so much.
func (s *scene) changed(t *testing.T, part image.Rectangle, by int) (ids []int) {
	t.Helper()
	picture := gocv.NewMatWithSize(sceneHeight, sceneWidth, gocv.MatTypeCV8UC3)
	pixels := picture.DataPtrUint8()
	noise := s.noise[s.random.IntN(len(s.noise)-len(pixels)):]
	for i := range pixels {
		at := image.Pt(i/3%sceneWidth, i/3/sceneWidth)
		level := 70 + ((at.X+s.shift)/5+at.Y/7)%2*40 + noise[i]
		if at.In(part) {
			level += by
		}
		pixels[i] = byte(min(max(level, 0), 255))
	}
	reply, err := s.render(frame{pixels: bgrPicture(picture)}, zones)
	require.NoError(t, err)
	for _, crop := range reply.Crops {
		ids = append(ids, crop.Box)
	}
	return ids
}

var everywhere = image.Rect(0, 0, sceneWidth, sceneHeight)

// settle lets the noise be learnt.
func (s *scene) settle(t *testing.T) {
	t.Helper()
	require.Len(t, s.changed(t, everywhere, 0), len(zones.Boxes))
	s.changed(t, everywhere, 0)
}

func TestAFaintNewTextureIsNoNoise(t *testing.T) {
	s := newScene(1)
	s.settle(t)
	s.shift = 5 // Each bright square becomes a dark one.
	assert.Subset(t, s.changed(t, everywhere, 0), []int{1, 2, 3})
}

func TestNoiseIsNoChange(t *testing.T) {
	for _, noise := range []float64{3, 10, 25} {
		s, changes := newScene(noise), make([]int, len(zones.Boxes))
		s.settle(t)
		for range 100 {
			for _, id := range s.changed(t, everywhere, 0) {
				changes[id]++
			}
		}
		t.Logf("noise %g: false changes in 100 frames, by zone: %v", noise, changes)
		for id, n := range changes {
			assert.LessOrEqual(t, n, 2, "zone %d, noise %g", id, noise)
		}
	}
}

func TestCompressedNoiseIsSeldomAChange(t *testing.T) {
	const frames = 50
	for _, encoding := range [][]string{{"noise.avi", "25", "-c:v", "mjpeg", "-q:v", "6"}, {"noise.mp4", "12", "-preset", "veryfast", "-g", "10"}} {
		video, err := openVideo(testkit.FFmpeg(t, encoding[0], append([]string{
			"-loop", "1", "-i", testkit.Sample(t, "space_shuttle.jpg"), "-frames:v", strconv.Itoa(frames),
			"-vf", "scale=640:480,eq=brightness=-0.2,format=yuv420p,noise=allf=t:alls=" + encoding[1],
		}, encoding[2:]...)...), false)
		require.NoError(t, err)
		var r renderer
		crops := 0
		for range frames {
			f, err := video.next(true)
			require.NoError(t, err)
			reply, err := r.render(f, zones)
			require.NoError(t, err)
			crops += len(reply.Crops)
		}
		video.close()
		t.Logf("%s: %d crops", encoding[0], crops)
		assert.Less(t, crops, frames*len(zones.Boxes)/8, encoding[0])
	}
}

func TestASlowDriftIsAChange(t *testing.T) {
	for _, noise := range []float64{0, 25} {
		s, seen := newScene(noise), map[int]bool{}
		s.settle(t)
		for light := range 28 {
			for _, id := range s.changed(t, everywhere, -light) {
				seen[id] = true
			}
		}
		assert.Len(t, seen, len(zones.Boxes), "noise %g", noise)
	}
}

func TestASmallChangeCountsInItsZones(t *testing.T) {
	for _, c := range []struct {
		noise float64
		part  image.Rectangle
		by    int
		want  []int
	}{
		{2, image.Rect(200, 30, 212, 42), 25, []int{0}},
		{2, image.Rect(140, 140, 146, 146), 35, []int{1}},
		{2, image.Rect(99, 99, 102, 102), 60, []int{1, 2, 3}},
		{25, image.Rect(130, 130, 146, 146), 50, []int{0, 1}},
	} {
		s := newScene(c.noise)
		s.settle(t)
		assert.Subset(t, s.changed(t, c.part, c.by), c.want, c)
		assert.Empty(t, s.changed(t, c.part, c.by), c)
	}
}

func TestZonesOfOneShapeKeepTheirOwnReferences(t *testing.T) {
	var r renderer
	box := wire.Box{Area: wire.Whole, Width: 8, Height: 8}
	twin := box
	twin.ID = 1
	show := func(level float64) []wire.Crop {
		picture := gocv.NewMatWithSizeFromScalar(gocv.NewScalar(level, level, level, 0), 64, 64, gocv.MatTypeCV8UC3)
		reply, err := r.render(frame{pixels: bgrPicture(picture)}, &wire.Plan{Boxes: []wire.Box{box, twin}})
		require.NoError(t, err)
		return reply.Crops
	}
	show(0)
	crops := show(99)
	require.Len(t, crops, 2)
	r.changes.forget(crops[1:])
	assert.Equal(t, crops[1:], show(99), "a crop that edged discarded comes again")
}

// BenchmarkSixteenZones measures a 1080p frame, after decoding.
func BenchmarkSixteenZones(b *testing.B) {
	for name, always := range map[string]bool{"unchanged": false, "changed": true} {
		b.Run(name, func(b *testing.B) {
			plan := &wire.Plan{}
			for i := range 16 {
				area := wire.Area{Left: float64(i%4) / 4, Top: float64(i/4) / 4, Width: 0.25, Height: 0.25}
				plan.Boxes = append(plan.Boxes, wire.Box{ID: i, Area: area, Width: 224, Height: 224, Always: always})
			}
			picture := gocv.NewMatWithSizeFromScalar(gocv.NewScalar(9, 9, 9, 0), 1080, 1920, gocv.MatTypeCV8UC3)
			defer picture.Close()
			var r renderer
			for b.Loop() {
				_, err := r.render(frame{pixels: bgrPicture(picture.Region(image.Rect(0, 0, 1920, 1080)))}, plan)
				require.NoError(b, err)
			}
		})
	}
}
