package quantize

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"edged/infer"
	"edged/infer/litert"
	"edged/models"
)

// Pictures yields RGB pictures of a model's size. It ends at its first error.
type Pictures = iter.Seq2[[]byte, error]

// activity is what calibration saw of one activation.
type activity struct {
	low, high float32
	// lows and highs describe the extremes of single pictures.
	lows, highs spread
	// means has each channel's mean over all positions and pictures.
	means []float64
}

// start runs a graph that exists only in memory on the CPU.
func start(library *litert.Library, g *models.Graph, threads int) (*infer.Runner, error) {
	data, err := g.Encode()
	if err != nil {
		return nil, err
	}
	model, err := infer.Parse(g.Card.Origin, data)
	if err != nil {
		return nil, err
	}
	return model.Start(library, litert.Options{Threads: threads})
}

// calibrate runs the float graph with every activation as an output. Its memory does not depend on the number of pictures.
func calibrate(library *litert.Library, g *models.Graph, pictures Pictures, threads int) (map[*models.Tensor]*activity, error) {
	exposed := *g
	exposed.Outputs = nil
	seen := map[*models.Tensor]*activity{}
	for _, op := range g.Ops {
		exposed.Outputs = append(exposed.Outputs, op.Output)
		seen[op.Output] = &activity{means: make([]float64, op.Output.Channels())}
	}
	runner, err := start(library, &exposed, threads)
	if err != nil {
		return nil, err
	}
	defer runner.Close()

	count := 0
	for picture, err := range pictures {
		if err != nil {
			return nil, err
		}
		outputs, err := runner.Run(picture)
		if err != nil {
			return nil, err
		}
		count++
		for i, t := range exposed.Outputs {
			seen[t].observe(outputs[i], count)
		}
	}
	if count == 0 {
		return nil, errors.New("there are no pictures to calibrate on")
	}
	for _, t := range exposed.Outputs {
		if notFinite(seen[t].high - seen[t].low) {
			return nil, fmt.Errorf("layer %s overflows in float: the weights are broken", t.Name)
		}
	}
	return seen, nil
}

// observe takes in the activation of the count-th picture.
func (a *activity) observe(values []float32, count int) {
	sums := make([]float32, len(a.means))
	var low, high float32
	for position := range slices.Chunk(values, len(sums)) {
		for channel, value := range position {
			sums[channel] += value
			if value < low {
				low = value
			} else if value > high {
				high = value
			}
		}
	}
	a.low, a.high = min(a.low, low), max(a.high, high)
	a.lows.add(low)
	a.highs.add(high)
	positions := float64(len(values) / len(sums))
	for channel, sum := range sums {
		a.means[channel] += (float64(sum)/positions - a.means[channel]) / float64(count)
	}
}
