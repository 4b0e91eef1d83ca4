package worker

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocv.io/x/gocv"

	"edged/camera/wire"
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
		level := 70 + (at.X/5+at.Y/7)%2*40 + noise[i]
		if at.In(part) {
			level += by
		}
		pixels[i] = byte(min(max(level, 0), 255))
	}
	reply, err := s.render(frame{pixels: &picture}, zones)
	require.NoError(t, err)
	for _, crop := range reply.Crops {
		ids = append(ids, crop.Box)
	}
	return ids
}

var everywhere = image.Rect(0, 0, sceneWidth, sceneHeight)

func TestNoiseIsNoChange(t *testing.T) {
	for _, noise := range []float64{3, 10, 25} {
		s, changes := newScene(noise), make([]int, len(zones.Boxes))
		require.Len(t, s.changed(t, everywhere, 0), len(zones.Boxes))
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

func TestASlowDriftIsAChange(t *testing.T) {
	for _, noise := range []float64{0, 25} {
		s, seen := newScene(noise), map[int]bool{}
		s.changed(t, everywhere, 0)
		for light := range 18 {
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
		s.changed(t, everywhere, 0)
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
		reply, err := r.render(frame{pixels: &picture}, &wire.Plan{Boxes: []wire.Box{box, twin}})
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
				_, err := r.render(frame{pixels: new(picture.Region(image.Rect(0, 0, 1920, 1080)))}, plan)
				require.NoError(b, err)
			}
		})
	}
}
