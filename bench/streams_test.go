package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// clipTime is the length of the baseline's H.264 clips.
const clipTime = time.Minute

// watchTogether has all contenders watch one stream at once, for one whole loop. It returns the best baseline's CPU seconds.
func (r rig) watchTogether(clip string, runtimes ...string) (ours usage, best float64) {
	url, baselines, theirs := r.stream(peerClip(r, clip+".mp4")), map[string]baseline{}, rounds{}
	for _, runtime := range runtimes {
		baselines[runtime] = r.baseline(url, runtime, 1, clipTime, gated...)
	}
	d := r.daemon("EDGED_SOURCE=" + url)
	ours = d.measure(clipTime)
	d.stop()
	for runtime, p := range baselines {
		u := p.finish()
		theirs.add(fmt.Sprintf("baseline on %s, %.0f labels", runtime, u.Labels), u.CPUSeconds)
	}
	return ours, theirs.best("CPU s")
}

func BenchmarkStreams(b *testing.B) {
	for _, c := range []struct {
		clip  string
		limit float64
	}{{"quiet", 0.33}, {"busy", 0.5}} {
		b.Run(c.clip, func(b *testing.B) {
			ours, best := newRig(b).watchTogether(c.clip, runtimes...)
			targets = append(targets, target{"RTSP, " + c.clip + ": CPU a minute", "s", ours.CPUSeconds, best, c.limit})
			report(b, map[string]float64{"labels": ours.Labels, "MB": ours.MemoryMB})
		})
	}
}

// BenchmarkSmallModel repeats the CPU targets' work with a taught model for all, which leaves the work around it to compare.
// OpenVINO does not compile such a model.
func BenchmarkSmallModel(b *testing.B) {
	model := tableModel(b, "whole-room", "null")
	for _, clip := range []string{"quiet", "busy"} {
		b.Run(clip, func(b *testing.B) {
			r := newRig(b)
			r.model = model
			ours, best := r.watchTogether(clip, "litert")
			report(b, map[string]float64{"CPU-s": ours.CPUSeconds, "baseline-CPU-s": best})
		})
	}
	b.Run("usb", func(b *testing.B) {
		const window = 10 * time.Second
		r, clip := newRig(b), peerClip(b, "usb.avi")
		r.model = model
		d := r.daemon("EDGED_SOURCE="+clip, "EDGED_FPS=max", "EDGED_SKIP_UNCHANGED=false")
		ours := d.measure(window)
		d.stop()
		theirs := r.baseline(clip, "litert", 1, window).finish()
		report(b, map[string]float64{"CPU-ms": ours.cpuPerLabelMS(), "baseline-CPU-ms": theirs.cpuPerLabelMS()})
	})
}

// tableModel is taught on a view of the busy clip. The seconds at which its table is clearly free or occupied are model-labelled.
func tableModel(b *testing.B, name, view string) string {
	return taught(b, name, peerClip(b, "busy.mp4"), map[string]string{
		"free":     "fps=1,select='lt(t,6)+between(t,20,22)+between(t,45,49)'," + view,
		"occupied": "fps=1/2,select='between(t,9,17)+between(t,26,42)'," + view,
	})
}

func cameras(count int, url string) (settings []string) {
	for i := range count {
		settings = append(settings, fmt.Sprintf("EDGED_CAMERA_C%d_SOURCE=%s", i, url))
	}
	return settings
}

// BenchmarkFourCameras takes the baselines' memory while all four run, so that what they share counts once.
func BenchmarkFourCameras(b *testing.B) {
	const window = 15 * time.Second
	r, theirs := newRig(b), rounds{}
	url := r.stream(peerClip(b, "busy.mp4"))
	d := r.daemon(cameras(4, url)...)
	ours := d.measure(window)
	d.stop()
	for _, runtime := range runtimes {
		var baselines []baseline
		for range 4 {
			baselines = append(baselines, r.baseline(url, runtime, 1, time.Hour, gated...))
		}
		time.Sleep(window)
		total := 0.0
		for _, p := range baselines {
			total += usageOf(b, p.Family()).MemoryMB
		}
		for _, p := range baselines {
			p.Stop(syscall.SIGKILL)
		}
		theirs.add("four baselines on "+runtime, total)
	}
	targets = append(targets, target{"Four 1080p cameras: memory", "MB", ours.MemoryMB, theirs.best("MB"), 0.4})
	report(b, nil)
}
