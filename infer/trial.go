package infer

import (
	"encoding/gob"
	"io"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"edged/infer/litert"
)

// trialPictures is how many generated pictures a trial answers.
const trialPictures = 4

// Trial is how a model fared on one accelerator, in a process of its own.
type Trial struct {
	Load time.Duration
	// Latency is the median of one run, and CPU the mean processor time that it took, over all threads.
	Latency, CPU time.Duration
	// Memory is the process's proportional set size, in bytes.
	Memory uint64
	// Outputs has the answers to the generated pictures, one after another.
	Outputs []float32
	// Classes has the same without any logit for unknown, which is so large that it would hide their errors.
	Classes []float32
	// Whole says that the delegate took every operation.
	Whole bool
	// Adapter names the GPU.
	Adapter string
}

// ServeTrial is the child's side of Engine.Try. It times the model for at least the given duration.
func ServeTrial(w io.Writer, runtimeDir, modelPath string, options litert.Options, duration time.Duration) error {
	start := time.Now()
	library, err := litert.Load(runtimeDir)
	if err != nil {
		return err
	}
	model, err := Examine(modelPath, Hints{})
	if err != nil {
		return err
	}
	defer model.Close()
	runner, err := model.Start(library, options)
	if err != nil {
		return err
	}
	defer runner.Close()
	trial := Trial{Load: time.Since(start), Whole: runner.Whole()}
	if err := trial.measure(runner, duration); err != nil {
		return err
	}
	return gob.NewEncoder(w).Encode(trial)
}

func (t *Trial) measure(runner *Runner, duration time.Duration) error {
	var pictures [trialPictures][]byte
	for i := range pictures {
		pictures[i] = GeneratedPicture(runner.Model.Width(), runner.Model.Height(), uint64(i))
	}
	// A GPU finishes its set-up in the first run.
	start := time.Now()
	if _, err := runner.Run(pictures[0]); err != nil {
		return err
	}
	t.Load += time.Since(start)

	var latencies []time.Duration
	cpu := processorTime()
	for i, end := 0, time.Now().Add(duration); i < trialPictures || time.Now().Before(end); i++ {
		start := time.Now()
		outputs, err := runner.Run(pictures[i%trialPictures])
		if err != nil {
			return err
		}
		latencies = append(latencies, time.Since(start))
		if i < trialPictures {
			t.Outputs = append(t.Outputs, slices.Concat(outputs...)...)
			if runner.Model.Card.HasUnknown {
				t.Classes = append(t.Classes, outputs[0][:len(outputs[0])-1]...)
			}
		}
	}
	t.CPU = (processorTime() - cpu) / time.Duration(len(latencies))
	slices.Sort(latencies)
	t.Latency = latencies[len(latencies)/2]
	// Only `edged bench` shows memory, so a kernel that does not tell must not cost anyone the GPU.
	if self, err := procfs.Self(); err == nil {
		memory, _ := self.ProcSMapsRollup()
		t.Memory = memory.Pss
	}
	return nil
}

func processorTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // Linux always has this clock.
	return time.Duration(now.Nano())
}
