package bench

import (
	"fmt"
	"path/filepath"
	"testing"

	"edged/internal/testkit"
)

// BenchmarkTeach fails if 3 classes of 20 take too long, or ten times as many take over ten times that.
func BenchmarkTeach(b *testing.B) {
	const limit, few, many = 5, 20, 200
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
			var walls []float64
			figures := map[string]float64{}
			for _, count := range []int{few, many} {
				dir := b.TempDir()
				for class, filter := range task.filters {
					ffmpeg(b, cars, fmt.Sprintf("fps=%d/30,scale=640:-2,%s", count, filter), fmt.Sprint("-q:v 3 -frames:v ", count), fmt.Sprintf("%s/class%d/%%03d.jpg", dir, class))
				}
				var seconds []float64
				for range map[int]int{few: 3, many: 1}[count] {
					_, took := timeCommand(b, "teach", dir, "-o", filepath.Join(dir, "taught.tflite"))
					seconds = append(seconds, took)
				}
				walls, figures[fmt.Sprint("s/3x", count)] = append(walls, median(seconds)), median(seconds)
			}
			if report(b, figures); walls[0] > limit || walls[1] > walls[0]*many/few {
				b.Errorf("3 classes of %d took %.1f s (the target is %d), and of %d %.1f s", few, walls[0], limit, many, walls[1])
			}
		})
	}
}
