// Package bench measures edged beside the Python baseline, in one run. See docs/performance.md.
package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

const (
	rounds = 3
	window = 10 * time.Second

	minRateRatio = 2.0
	maxCPURatio  = 0.6
	maxMemoryMB  = 130
)

// figures are one contender's. Those that it does not have are zero.
type figures struct{ labelsPerSecond, cpuPerLabelMS, memoryMB float64 }

type contender struct {
	name    string
	measure func() figures
	rounds  []figures
}

func (c *contender) median() figures {
	of := func(field func(figures) float64) float64 {
		sorted := slices.SortedFunc(slices.Values(c.rounds), func(a, b figures) int { return cmp.Compare(field(a), field(b)) })
		return field(sorted[len(sorted)/2])
	}
	return figures{
		of(func(f figures) float64 { return f.labelsPerSecond }),
		of(func(f figures) float64 { return f.cpuPerLabelMS }),
		of(func(f figures) float64 { return f.memoryMB }),
	}
}

type setup struct {
	*testing.B
	clip, broker string
	// accelerator is the one setting that is taken from the environment.
	accelerator string
}

// BenchmarkUSBClip fails if a target is missed.
func BenchmarkUSBClip(b *testing.B) {
	s := setup{b, testkit.Path(b, "build/peer/usb.avi"), testkit.FreeAddress(b), "EDGED_ACCELERATOR=" + os.Getenv("EDGED_ACCELERATOR")}
	testkit.Mosquitto(b, s.broker)
	classify, run := &contender{name: "edged classify", measure: s.classify}, &contender{name: "edged run", measure: s.run}
	var baselines []*contender
	for _, engine := range []string{"litert", "openvino"} {
		for _, threads := range slices.Compact([]int{1, runtime.NumCPU()}) {
			name := fmt.Sprintf("pipeline.py --runtime %s --threads %d", engine, threads)
			baselines = append(baselines, &contender{name: name, measure: func() figures { return s.baseline(engine, threads) }})
		}
	}
	all := append([]*contender{classify, run}, baselines...)
	for range rounds {
		for _, c := range all {
			c.rounds = append(c.rounds, c.measure())
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nmedian of %d\tlabels/s\tCPU ms a label\tPSS MB\n", rounds)
	for _, c := range all {
		f := c.median()
		fmt.Fprintf(table, "%s\t%.1f\t%.2f\t%.0f\n", c.name, f.labelsPerSecond, f.cpuPerLabelMS, f.memoryMB)
	}
	require.NoError(b, table.Flush())

	bestRate, bestCPU := 0.0, math.Inf(1)
	for _, c := range baselines {
		bestRate, bestCPU = max(bestRate, c.median().labelsPerSecond), min(bestCPU, c.median().cpuPerLabelMS)
	}
	rate, cpu, memory := classify.median().labelsPerSecond/bestRate, run.median().cpuPerLabelMS/bestCPU, run.median().memoryMB
	fmt.Printf("\nclassify: %.2fx the best baseline's labels/s (target: at least %v)\n", rate, minRateRatio)
	fmt.Printf("run: %.2fx the best baseline's CPU a label (target: at most %v)\n", cpu, maxCPURatio)
	fmt.Printf("run: %.0f MB (target: under %v)\n", memory, maxMemoryMB)
	if rate < minRateRatio || cpu > maxCPURatio || memory >= maxMemoryMB {
		b.Fatal("a target was missed")
	}
}

func (s setup) baseline(engine string, threads int) figures {
	p := testkit.Run(s, nil, testkit.Path(s, "build/peer/venv/bin/python"), testkit.Shared(s, "peers/pipeline.py"),
		s.clip, testkit.Built(s).Model(), "--runtime", engine, "--threads", strconv.Itoa(threads),
		"--port", testkit.Port(s.broker), "--seconds", fmt.Sprint(window.Seconds()))
	var report struct {
		Labels float64 `json:"labels"`
		Wall   float64 `json:"wall_s"`
		CPU    float64 `json:"cpu_s"`
		Memory float64 `json:"pss_mb"`
	}
	require.NoError(s, json.Unmarshal([]byte(p.Stdout.String()), &report))
	return figures{report.Labels / report.Wall, 1000 * report.CPU / report.Labels, report.Memory}
}

// classify times the whole command. The baseline's own figures leave its start out.
func (s setup) classify() figures {
	start := time.Now()
	p := testkit.Run(s, []string{s.accelerator}, testkit.Path(s, "bin/edged"), "classify", "--json", s.clip)
	labels := float64(len(p.Stdout.Lines()))
	return figures{labelsPerSecond: labels / time.Since(start).Seconds(), cpuPerLabelMS: 1000 * p.CPUTime().Seconds() / labels}
}

// run plays the clip at a camera's pace, and counts results at a subscriber.
func (s setup) run() figures {
	subscriber := testkit.Subscribe(s, s.broker, "edged/bench/main/all/result")
	defer subscriber.Stop(syscall.SIGTERM)
	daemon := testkit.Start(s, []string{
		s.accelerator, "EDGED_SOURCE=" + s.clip, "EDGED_BROKER=" + s.broker, "EDGED_DEVICE=bench", "EDGED_FPS=max", "EDGED_SKIP_UNCHANGED=false",
	}, testkit.Path(s, "bin/edged"), "run", "--env-file", os.DevNull)
	defer daemon.Stop(syscall.SIGTERM)
	testkit.Await(s, &subscriber.Stdout, "label")

	totals := func() (labels, cpuSeconds, memoryMB float64) {
		for _, process := range daemon.Family() {
			stat, err := process.Stat()
			require.NoError(s, err)
			memory, err := process.ProcSMapsRollup()
			require.NoError(s, err)
			cpuSeconds, memoryMB = cpuSeconds+stat.CPUTime(), memoryMB+float64(memory.Pss)/(1<<20)
		}
		return float64(len(subscriber.Stdout.Lines())), cpuSeconds, memoryMB
	}
	labelsBefore, cpuBefore, _ := totals()
	time.Sleep(window)
	labels, cpu, memory := totals()
	return figures{(labels - labelsBefore) / window.Seconds(), 1000 * (cpu - cpuBefore) / (labels - labelsBefore), memory}
}
