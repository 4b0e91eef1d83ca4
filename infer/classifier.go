package infer

import (
	"fmt"
	"strings"
	"sync/atomic"

	"edged/infer/litert"
	"edged/internal/api"
	"edged/internal/text"
)

// runner is a Runner, in this process or in a child.
type runner interface {
	Run(rgb []byte) ([][]float32, error)
	Close()
}

// Classifier turns pictures into ranked labels. Only GPUFailure may be called concurrently.
type Classifier struct {
	Model      *Placed
	threads    int
	runner     runner
	gpuFailure atomic.Pointer[error]
}

// NewClassifier starts the model where it was placed, with the given number of CPU threads.
func (p *Placed) NewClassifier(threads int) (*Classifier, error) {
	if err := p.checkOutputs(); err != nil {
		return nil, err
	}
	c := &Classifier{Model: p, threads: threads}
	if !p.Options.GPU {
		return c, c.startOnCPU()
	}
	gpu, err := startGPU(p.engine.GPUChild(), p.Model)
	if err != nil {
		return c, c.giveWay(err)
	}
	c.runner = gpu
	return c, nil
}

func (c *Classifier) startOnCPU() error {
	cpu, err := c.Model.Start(c.Model.library, litert.Options{Threads: c.threads})
	if err == nil {
		c.Close()
		c.runner = cpu
	}
	return err
}

// giveWay moves to the CPU for good, if the engine allows that.
func (c *Classifier) giveWay(failure error) error {
	if c.Model.engine.OnGiveWay == nil {
		return fmt.Errorf("%w; %w", failure, ErrNoGPU)
	}
	c.gpuFailure.Store(&failure)
	c.Model.engine.OnGiveWay(c.Model.Name, failure)
	return c.startOnCPU()
}

// GPUFailure says why the model has left the GPU, if it has.
func (c *Classifier) GPUFailure() error {
	if failure := c.gpuFailure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Classify takes RGB bytes of the model's size.
func (c *Classifier) Classify(rgb []byte) (api.Ranking, error) {
	scores, err := c.Score(rgb)
	if err != nil {
		return api.Ranking{}, err
	}
	return c.Model.Rank(scores), nil
}

// Score is Classify without the ranking.
func (c *Classifier) Score(rgb []byte) (Scores, error) {
	scores, err := c.score(rgb)
	if _, onGPU := c.runner.(*gpuProcess); err == nil || !onGPU {
		return scores, err
	}
	if err := c.giveWay(err); err != nil {
		return nil, err
	}
	return c.score(rgb)
}

func (c *Classifier) score(rgb []byte) (Scores, error) {
	outputs, err := c.runner.Run(rgb)
	if err != nil {
		return nil, err
	}
	return c.Model.scores(outputs[0])
}

// Close frees the compiled model.
func (c *Classifier) Close() {
	if c.runner != nil {
		c.runner.Close()
	}
}

// makeSafe rewrites the labels that would steer a terminal, clear a retained topic, or pass for an outage.
func makeSafe(labels []string) {
	for i, label := range labels {
		switch labels[i] = text.Printable(label); strings.TrimSpace(label) {
		case "":
			labels[i] = fmt.Sprint("class ", i)
		case api.Unavailable:
			labels[i] = fmt.Sprintf("%s (class %d)", api.Unavailable, i)
		}
	}
}
