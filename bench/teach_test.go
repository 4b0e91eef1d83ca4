package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"edged/internal/testkit"
)

// BenchmarkTeach fails if 3 classes of 20 take too long, or ten times as many take over ten times that.
func BenchmarkTeach(b *testing.B) {
	const limit, few, many = 5 * time.Second, 20, 200
	cars := testkit.Shared(b, "data/video/car-detection.mp4")
	for _, task := range []struct {
		name    string
		filters [3]string
	}{
		// The first candidate is good enough.
		{"easy", [3]string{"null", "negate", "drawgrid=w=60:h=60:t=4"}},
		// The most work: the classes are the same, so every candidate is tried, and night examples add a view to the others.
		{"hopeless", [3]string{"null", "null", `hue=s=0:enable=eq(n\,0)`}},
	} {
		b.Run(task.name, func(b *testing.B) {
			var walls []time.Duration
			for _, count := range []int{few, many} {
				dir := b.TempDir()
				for class, filter := range task.filters {
					pattern := filepath.Join(filepath.Dir(testkit.WriteIn(b, dir, fmt.Sprintf("class%d/.keep", class), nil)), "%03d.jpg")
					testkit.Run(b, nil, "ffmpeg", "-v", "error", "-i", cars, "-vf", fmt.Sprintf("fps=%d/30,scale=640:-2,%s", count, filter),
						"-frames:v", fmt.Sprint(count), "-q:v", "3", pattern)
				}
				wall, cpu := timeTeaching(b, dir, map[int]int{few: 3, many: 1}[count])
				b.Logf("3 classes of %d: %.1f s, with %.1f s of processor time", count, wall.Seconds(), cpu.Seconds())
				walls = append(walls, wall)
			}
			if walls[0] > limit || walls[1] > walls[0]*many/few {
				b.Errorf("3 classes of %d took %s (the target is %s), and of %d %s", few, walls[0], limit, many, walls[1])
			}
		})
	}
}

// timeTeaching returns the medians of some runs, from start to exit. The processor time includes the worker's.
func timeTeaching(b *testing.B, dir string, runs int) (wall, cpu time.Duration) {
	b.Helper()
	walls, cpus := make([]time.Duration, runs), make([]time.Duration, runs)
	for i := range walls {
		start := time.Now()
		p := testkit.Run(b, nil, testkit.Path(b, "bin/edged"), "teach", dir, "-o", filepath.Join(dir, "taught.tflite"))
		walls[i], cpus[i] = time.Since(start), p.CPUTime()
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	return walls[runs/2], cpus[runs/2]
}
