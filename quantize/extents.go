package quantize

import (
	"context"
	"fmt"
	"math"
	"slices"

	"edged/models"
)

// extent describes how far from zero each channel of an activation goes in a picture, over all pictures.
type extent struct{ largest, mean, meanSquare []float64 }

// measureExtents runs the float graph for the extent of every source of a scale group.
func (j Job) measureExtents(ctx context.Context, g *models.Graph, s sample) (map[*models.Tensor]extent, error) {
	extents, hidden := map[*models.Tensor]extent{}, hiddenTerms(g)
	var sources []*models.Tensor
	for _, group := range scaleGroups(g) {
		sources = append(sources, group.sources...)
	}
	for _, t := range sources {
		extents[t] = extent{make([]float64, t.Channels()), make([]float64, t.Channels()), make([]float64, t.Channels())}
	}
	return extents, j.trace(ctx, "measuring channels", g, s, func(values activations) error {
		values.raiseHiddenTerms(g, hidden)
		for _, t := range sources {
			e := extents[t]
			for channel, bits := range largestBits(values[t], t.Channels()) {
				reach := float64(math.Float32frombits(bits))
				if !(reach <= math.MaxFloat32) {
					return fmt.Errorf("layer %s overflows in float: the weights are broken", t.Name)
				}
				e.largest[channel] = max(e.largest[channel], reach)
				e.mean[channel] += reach / float64(s.len())
				e.meanSquare[channel] += reach * reach / float64(s.len())
			}
		}
		return nil
	})
}

// largestBits returns each channel's largest magnitude. Without their sign, floats sort as their bits do, with NaN last.
func largestBits(values []float32, channels int) []uint32 {
	largest := make([]uint32, channels)
	for position := range slices.Chunk(values, channels) {
		for channel, value := range position {
			largest[channel] = max(largest[channel], math.Float32bits(value)&^(1<<31))
		}
	}
	return largest
}

// needs returns the room that each channel should get for pictures still to come. Where extents vary much between
// pictures, as in the deep layers whose channels each wait for one kind of object, a channel's own past says
// little, and all get much the same.
func (e extent) needs() []float64 {
	const own, shared = 2.5, 5 // standard deviations
	deviations, needs := make([]float64, len(e.mean)), make([]float64, len(e.mean))
	for channel, mean := range e.mean {
		deviations[channel] = math.Sqrt(max(0, e.meanSquare[channel]-mean*mean))
	}
	pooled := rootMeanSquare(deviations)
	variation := pooled / max(rootMeanSquare(e.mean), smallestSpan)
	for channel, mean := range e.mean {
		needs[channel] = max(mean+own*deviations[channel]+shared*pooled*variation*variation, smallestSpan)
	}
	return needs
}

func rootMeanSquare(values []float64) float64 {
	var squares float64
	for _, value := range values {
		squares += value * value
	}
	return math.Sqrt(squares / float64(len(values)))
}
