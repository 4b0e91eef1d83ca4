package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// sweepTime is how long each case of a sweep is measured.
const sweepTime = 12 * time.Second

// besideBaseline reports the daemon's load, and that of the gated baseline on OpenVINO, which watches at the same time.
func (r rig) besideBaseline(url string) {
	p, d := r.baseline(url, "openvino", 1, sweepTime, gated...), r.daemon("EDGED_SOURCE="+url)
	ours := d.measure(sweepTime)
	d.stop()
	theirs := p.finish()
	report(r.B, map[string]float64{"core-%": ours.corePercent(), "baseline-core-%": theirs.corePercent(), "MB": ours.MemoryMB, "baseline-MB": theirs.MemoryMB})
}

func (r rig) alone(settings ...string) {
	d := r.daemon(settings...)
	u := d.measure(sweepTime)
	d.stop()
	report(r.B, map[string]float64{"core-%": u.corePercent(), "labels/s": u.Labels / u.Seconds, "MB": u.MemoryMB})
}

// BenchmarkSources times `edged run` on each kind of source that needs no hardware.
func BenchmarkSources(b *testing.B) {
	const period = time.Second / 25
	for _, kind := range []string{"VGA/H.264", "1080p/H.264", "1080p/H.265", "4K/H.264", "4K/H.265"} {
		size, codec, _ := strings.Cut(kind, "/")
		for _, scene := range []string{"still", "moving"} {
			b.Run("rtsp/"+kind+"/"+scene, func(b *testing.B) {
				clip, r := cameraClip(b, size, codec, scene == "still"), newRig(b)
				r.besideBaseline(r.stream(clip))
			})
		}
	}
	b.Run("rtsp/1080p/H.264/still/key-frame-each-second", func(b *testing.B) {
		clip, r := encoded(b, "still-1080p-keys.mp4", bottles(b), "loop=-1:1,fps=25,scale="+sizes["1080p"]+","+noise, "-t 4 "+h264+" -g 25"), newRig(b)
		r.besideBaseline(r.stream(clip))
	})
	for _, size := range []string{"VGA", "1080p", "4K"} {
		b.Run("http/"+size+"/MJPEG", func(b *testing.B) {
			newRig(b).besideBaseline(newHTTPCamera(b, filesIn(b, cameraFrames(b, size)), period).url + "/mjpeg")
		})
	}
	clip, frames := cameraClip(b, "1080p", "H.264", false), cameraFrames(b, "1080p")
	for _, c := range [][2]string{
		{"snapshots", newHTTPCamera(b, filesIn(b, frames), period).url + "/snapshot"},
		{"pipeline", "gst:videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=1920,height=1080 ! imagefreeze is-live=true ! video/x-raw,framerate=25/1"},
		{"video", clip},
		{"folder", frames},
	} {
		b.Run(c[0]+"/1080p", func(b *testing.B) { newRig(b).alone("EDGED_SOURCE=" + c[1]) })
	}
}

// BenchmarkScale gives a taught model more zones and cameras, of 1080p H.264 in motion.
func BenchmarkScale(b *testing.B) {
	clip, model := cameraClip(b, "1080p", "H.264", false), smallModel(b)
	for _, side := range []int{1, 2, 4} {
		b.Run(fmt.Sprint("zones=", side*side), func(b *testing.B) {
			var zones []string
			for i, share := 0, 1/float64(side); i < side*side; i++ {
				zones = append(zones, fmt.Sprintf("{name: z%d, box: [%g, %g, %g, %[4]g]}", i, float64(i%side)*share, float64(i/side)*share, share))
			}
			r := newRig(b)
			r.model = model
			r.alone("EDGED_SOURCE="+r.stream(clip), withZones(b, zones...))
		})
	}
	for _, count := range []int{4, 8} {
		b.Run(fmt.Sprint("cameras=", count), func(b *testing.B) {
			r := newRig(b)
			r.model = model
			r.alone(cameras(count, r.stream(clip))...)
		})
	}
}
