package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

// rounds has each contender's figures. They take turns, so that a drift of the machine favours none.
type rounds map[string][]float64

func (r rounds) add(name string, figure float64) { r[name] = append(r[name], figure) }

// best returns the least of the contenders' medians, and prints them all.
func (r rounds) best(what string) float64 {
	least := math.Inf(1)
	for name, figures := range r {
		fmt.Printf("%s, %s: %.3g\n", what, name, figures)
		least = min(least, median(figures))
	}
	return least
}

var threadCounts = slices.Compact([]int{1, runtime.NumCPU()})

// timeModel runs the baseline's model alone, and prints its median in milliseconds.
const timeModel = `
import argparse, statistics, sys, timeit, numpy, pipeline
model = pipeline.load(argparse.Namespace(runtime="openvino", threads=1, model=sys.argv[1]))
picture = numpy.random.default_rng(1).integers(-128, 128, (1, 224, 224, 3), dtype=numpy.int8)
print(1000 * statistics.median(timeit.repeat(lambda: model(picture), number=1, repeat=50)), end="")`

func bareModel(b *testing.B, threads int) (figures api.Benchmark) {
	b.Helper()
	p := testkit.Run(b, []string{"EDGED_ACCELERATOR=cpu", fmt.Sprint("EDGED_THREADS=", threads)}, testkit.Path(b, "bin/edged"), "bench", "--json")
	require.NoError(b, json.Unmarshal([]byte(p.Stdout.String()), &figures))
	return figures
}

// BenchmarkEveryFrame plays 1080p MJPEG at a camera's pace to `edged run`, and as fast as they can read it to the others.
func BenchmarkEveryFrame(b *testing.B) {
	const window, mostBesidesModelMS = 6 * time.Second, 2.5
	r, clip := newRig(b), peerClip(b, "usb.avi")
	cpu, pace, model, ourCPU, ourPace, ourModel, ourMemory := rounds{}, rounds{}, rounds{}, rounds{}, rounds{}, rounds{}, rounds{}
	for range 3 {
		d := r.daemon("EDGED_SOURCE="+clip, "EDGED_FPS=max", "EDGED_SKIP_UNCHANGED=false")
		run := d.measure(window)
		d.stop()
		ourCPU.add("edged run", run.cpuPerLabelMS())
		ourMemory.add("edged run", run.MemoryMB)
		classify, seconds := timeCommand(b, "classify", "--json", clip)
		ourPace.add("edged classify", 1000*seconds/float64(len(classify.Stdout.Lines())))
		ourModel.add("LiteRT", bareModel(b, 1).LatencyMS)

		peers := []string{"PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + filepath.Dir(testkit.Shared(b, "peers/pipeline.py"))}
		took, err := strconv.ParseFloat(testkit.Run(b, peers, python(b), "-c", timeModel, testkit.Built(b).Model()).Stdout.String(), 64)
		require.NoError(b, err)
		model.add("OpenVINO", took)
		for _, runtime := range runtimes {
			for _, threads := range threadCounts {
				name, u := fmt.Sprintf("baseline on %s, %d threads", runtime, threads), r.baseline(clip, runtime, threads, window).finish()
				cpu.add(name, u.cpuPerLabelMS())
				pace.add(name, 1000*u.Seconds/u.Labels)
			}
		}
	}
	run, bare := ourCPU.best("CPU ms a label"), ourModel.best("model ms")
	targets = append(targets,
		target{"MJPEG, every frame: CPU a label", "ms", run, cpu.best("CPU ms a label"), 0.45},
		target{"The same, against the bare model and 2.5 ms", "ms", run, bare + mostBesidesModelMS, 1},
		target{"The same: time between labels", "ms", ourPace.best("ms a label"), pace.best("ms a label"), 1.0 / 3},
		target{"The same: memory, against a fixed limit", "MB", ourMemory.best("MB"), 130, 1},
		target{"The model alone, against OpenVINO", "ms", bare, model.best("model ms"), 1},
	)
	report(b, nil)
}

// BenchmarkStart times from the program's start to its first label at a subscriber. The first round warms the caches.
func BenchmarkStart(b *testing.B) {
	r, clip := newRig(b), peerClip(b, "usb.avi")
	ours, theirs := rounds{}, rounds{}
	firstAfter := func(started time.Time, in inbox) float64 {
		in.await(1)
		return api.Milliseconds(deliveries[struct{}](in)[0].arrived.Sub(started))
	}
	for range 9 {
		d := r.daemon("EDGED_SOURCE=" + clip)
		ours.add("edged run", firstAfter(d.started, d.results))
		d.stop()
		for _, threads := range threadCounts {
			results, started := r.subscribe("peer/result"), time.Now()
			p := r.baseline(clip, "litert", threads, time.Minute)
			theirs.add(fmt.Sprintf("baseline on litert, %d threads", threads), firstAfter(started, results))
			p.Stop(syscall.SIGKILL)
		}
	}
	targets = append(targets, target{"Start to first label, against the LiteRT form", "ms", ours.best("start ms"), theirs.best("start ms"), 1})
	report(b, nil)
}
