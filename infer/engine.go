package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"edged/infer/litert"
)

// Accelerator is where models should run.
type Accelerator string

// Auto takes the GPU if it is real, right and not much slower. GPU asks only that it be right, and otherwise fails.
const (
	Auto Accelerator = "auto"
	GPU  Accelerator = "gpu"
	CPU  Accelerator = "cpu"
)

// UnmarshalText accepts the three names.
func (a *Accelerator) UnmarshalText(text []byte) error {
	*a = Accelerator(strings.ToLower(string(text)))
	if *a != Auto && *a != GPU && *a != CPU {
		return fmt.Errorf("%q is not an accelerator: use auto, gpu or cpu", text)
	}
	return nil
}

const (
	// maxDeviation bounds the GPU's error, as a share of the spread of the CPU's logits. Computing an int8
	// ResNet in floating point gives under 0.1; miscomputed shortcuts give over 0.7.
	maxDeviation = 0.25
	// maxSlowdown is how much slower a GPU may be and still be worth the cores that it frees.
	maxSlowdown = 2
)

// ErrNoGPU marks a GPU that was asked for and cannot be used.
var ErrNoGPU = errors.New("set EDGED_ACCELERATOR to auto or cpu to run without it")

// Engine is the runtime, with the user's wishes for it.
type Engine struct {
	RuntimeDir  string
	Accelerator Accelerator
	Threads     int
	Child       Child
	// GPUChild returns a command that calls ServeGPU with its standard input and output.
	GPUChild func() *exec.Cmd
	// OnGiveWay, if set, lets a GPU that fails while running give way to the CPU, and is told when it does.
	OnGiveWay func(model string, failure error)
}

// Placed is a model, with the accelerator that was picked for it.
type Placed struct {
	*Model
	Options litert.Options
	// Reason says why it runs where it does.
	Reason string

	engine  Engine
	library *litert.Library
}

// Accelerator returns GPU or CPU.
func (p *Placed) Accelerator() Accelerator {
	if p.Options.GPU {
		return GPU
	}
	return CPU
}

// Log says where the model runs, and what is assumed of it.
func (p *Placed) Log(log *slog.Logger) {
	if !p.Outline.Own {
		log = log.With("range_from", p.RangeFrom, "labels_from", cmp.Or(p.LabelsFrom, "nowhere, so the classes are numbered"))
	}
	log.Info("model loaded", "model", p.Name, "accelerator", p.Accelerator(), "why", p.Reason)
}

// Place opens a model and picks its accelerator.
func (e Engine) Place(ctx context.Context, modelPath string, hints Hints) (*Placed, error) {
	library, err := litert.Load(e.RuntimeDir)
	if err != nil {
		return nil, err
	}
	model, err := Open(modelPath, hints)
	if err != nil {
		return nil, err
	}
	p := &Placed{Model: model, Options: litert.Options{Threads: e.Threads}, engine: e, library: library, Reason: "EDGED_ACCELERATOR is cpu"}
	if !model.Outline.Own {
		err = p.tryForeign(ctx, modelPath)
	}
	if err == nil && e.Accelerator != CPU {
		err = p.tryGPU(ctx, modelPath)
	}
	if err != nil {
		model.Close()
		return nil, err
	}
	return p, nil
}

// tryForeign runs someone else's model in a child first, since a graph that LiteRT accepts can still crash it.
func (p *Placed) tryForeign(ctx context.Context, modelPath string) error {
	if _, err := p.engine.TryCPU(ctx, modelPath, 0); err != nil {
		return cmp.Or(ctx.Err(), badModel(modelPath, err))
	}
	return nil
}

func (p *Placed) tryGPU(ctx context.Context, modelPath string) error {
	e := p.engine
	gpu, cpu, err := e.TryGPU(ctx, modelPath, 0)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && e.Accelerator == GPU:
		return fmt.Errorf("%w; %w", err, ErrNoGPU)
	case err != nil:
		p.Reason = err.Error()
	case e.Accelerator == Auto && gpu.Latency > maxSlowdown*cpu.Latency:
		p.Reason = "the GPU is much slower: " + timings(gpu, cpu)
	default:
		// The CPU may need the model months from now, when its file has been overwritten.
		p.detach()
		p.Options.GPU, p.Reason = true, "the GPU agrees with the CPU: "+timings(gpu, cpu)
	}
	return nil
}

func timings(gpu, cpu Trial) string {
	const step = 10 * time.Microsecond
	return fmt.Sprintf("%s takes %s a frame, the CPU %s", gpu.Adapter, gpu.Latency.Round(step), cpu.Latency.Round(step))
}

// TryCPU times the model on the CPU, in a child process.
func (e Engine) TryCPU(ctx context.Context, modelPath string, duration time.Duration) (Trial, error) {
	trial, err := e.Child.try(ctx, modelPath, litert.Options{Threads: e.Threads}, duration, false)
	if err != nil && !errors.As(err, new(reportedError)) {
		err = fmt.Errorf("the trial on the CPU %w", err)
	}
	return trial, err
}

// TryGPU times the model on the GPU, and briefly on the CPU. It fails unless their answers agree.
func (e Engine) TryGPU(ctx context.Context, modelPath string, duration time.Duration) (gpu, cpu Trial, err error) {
	delegate := filepath.Join(e.RuntimeDir, litert.GPULibrary)
	if _, err := os.Stat(delegate); err != nil {
		return gpu, cpu, fmt.Errorf("the GPU delegate %s is missing (`make build` or `make install` puts it there)", delegate)
	}
	if gpu, err = e.Child.try(ctx, modelPath, litert.Options{GPU: true}, duration, e.Accelerator == GPU); err != nil {
		if errors.As(err, new(reportedError)) {
			err = fmt.Errorf("failed (%w)", err)
		}
		return gpu, cpu, fmt.Errorf("the GPU %w", err)
	}
	if cpu, err = e.TryCPU(ctx, modelPath, 0); err != nil {
		return gpu, cpu, err
	}
	deviation := Deviation(gpu.Outputs, cpu.Outputs)
	if cpu.Classes != nil {
		deviation = max(deviation, Deviation(gpu.Classes, cpu.Classes))
	}
	if !(deviation <= maxDeviation) {
		err = fmt.Errorf("the GPU %s disagrees with the CPU on this model (its error is %.0f%% of the logits' spread)", gpu.Adapter, 100*deviation)
	}
	return gpu, cpu, err
}

// Deviation is the root-mean-square error of values, divided by the standard deviation of the reference.
// It is NaN if they cannot be compared.
func Deviation(values, reference []float32) float64 {
	if len(values) != len(reference) {
		return math.NaN()
	}
	var mean, spread, squares float64
	for _, value := range reference {
		mean += float64(value) / float64(len(reference))
	}
	for i, value := range reference {
		spread += math.Pow(float64(value)-mean, 2)
		squares += math.Pow(float64(values[i]-value), 2)
	}
	return math.Sqrt(squares / spread)
}
