package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/internal/testkit/images"
)

// reportCommand times a command from start to exit, as a case of its own. Its CPU time includes the worker's.
func reportCommand(b *testing.B, name string, arguments func(b *testing.B) []string) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		p, seconds := timeCommand(b, arguments(b)...)
		report(b, map[string]float64{"s": seconds, "CPU-s": p.CPUTime().Seconds()})
	})
}

// album returns a folder with so many links to another's photos, all in one class.
func album(b *testing.B, from string, count int) string {
	b.Helper()
	dir, photos := b.TempDir(), filesIn(b, from)
	require.NoError(b, os.Mkdir(dir+"/upright", 0o700))
	for i := range count {
		require.NoError(b, os.Symlink(photos[i%len(photos)], fmt.Sprintf("%s/upright/%d.jpg", dir, i)))
	}
	return dir
}

func BenchmarkClassify(b *testing.B) {
	small, photos := smallModel(b), testkit.Shared(b, "data/calibration")
	for _, count := range []int{1, 100} {
		reportCommand(b, fmt.Sprint("photos=", count), func(b *testing.B) []string { return []string{"classify", album(b, photos, count)} })
	}
	reportCommand(b, "taught/photos=10000", func(b *testing.B) []string { return []string{"classify", "-m", small, album(b, photos, 10_000)} })
	reportCommand(b, "taught/4K-photos=100", func(b *testing.B) []string { return []string{"classify", "-m", small, cameraFrames(b, "4K")} })
	for _, kind := range [][2]string{{"1080p", "H.264"}, {"4K", "H.265"}} {
		reportCommand(b, "taught/"+kind[0]+"-"+kind[1]+"-frames=400", func(b *testing.B) []string {
			return []string{"classify", "-m", small, cameraClip(b, kind[0], kind[1], false)}
		})
	}
}

func BenchmarkEval(b *testing.B) {
	reportCommand(b, "photos=1300", func(b *testing.B) []string {
		return []string{"eval", testkit.Shared(b, "data/imagenet-val/labels.tsv")}
	})
	small := smallModel(b)
	for _, count := range []int{100, 10_000} {
		reportCommand(b, fmt.Sprint("taught/photos=", count), func(b *testing.B) []string {
			return []string{"eval", "-m", small, album(b, cameraFrames(b, "VGA"), count)}
		})
	}
}

// BenchmarkQuantize finds the weights in the cache, where `make model` has put them.
func BenchmarkQuantize(b *testing.B) {
	command := []string{"quantize", "timm/resnet18.a1_in1k", "-o", filepath.Join(b.TempDir(), "model.tflite")}
	reportCommand(b, "photos=0", func(*testing.B) []string { return command })
	reportCommand(b, "photos=200", func(b *testing.B) []string {
		return append(command, "--calibrate", testkit.Shared(b, "data/calibration"))
	})
}

// BenchmarkFlash puts the real package into images that claim this system's packages, so that nothing is downloaded.
func BenchmarkFlash(b *testing.B) {
	deb := testkit.Package(b)
	image := func(b *testing.B, megabytes int) string {
		b.Helper()
		root, filler := b.TempDir(), testkit.Read(b, testkit.Path(b, "bin/edged"))
		for _, file := range []string{"/etc/os-release", "/var/lib/dpkg/status"} {
			testkit.WriteIn(b, root, file, testkit.Read(b, file))
		}
		for i := range megabytes << 20 / len(filler) {
			testkit.WriteIn(b, root, fmt.Sprint("usr/lib/filler", i), filler)
		}
		return images.Make(b, images.Pi, root, 20)
	}
	flash := func(b *testing.B, image string) []string {
		b.Helper()
		return []string{"flash", image, "--package", deb, "-o", filepath.Join(b.TempDir(), "out.img")}
	}
	for _, megabytes := range []int{200, 2000} {
		reportCommand(b, fmt.Sprint("MB=", megabytes), func(b *testing.B) []string { return flash(b, image(b, megabytes)) })
	}
	reportCommand(b, "xz/MB=200", func(b *testing.B) []string {
		plain := image(b, 200)
		testkit.Run(b, nil, "xz", "-0", "-T0", plain)
		return flash(b, plain+".xz")
	})
}
