package quantize

import (
	"math"
	"slices"

	"edged/models"
)

// smallestFactor keeps a channel that slept through calibration from clipping badly when it wakes.
const smallestFactor = 0.1

// equalize divides each channel of g's activations by a factor, so that all fill the one int8 range that they must
// share. The layers that read a channel multiply it back, and ReLU and pools commute with that: no answer changes.
// The largest extents are divided too.
func equalize(g *models.Graph, extents map[*models.Tensor]extent, trust float64) {
	factors := channelFactors(g, extents, trust)
	for _, op := range g.Ops {
		if op.Kind != models.Conv && op.Kind != models.Dense {
			continue
		}
		in, out, filters, bias := factors[op.Inputs[0]], factors[op.Output], floats(op.Inputs[1]), floats(op.Inputs[2])
		size := len(filters) / len(out)
		for i, factor := range out {
			bias[i] /= factor
			for tap := range slices.Chunk(filters[i*size:][:size], len(in)) {
				for channel := range tap {
					tap[channel] *= in[channel] / factor
				}
			}
		}
	}
	for t, e := range extents {
		for channel, factor := range factors[t] {
			e.largest[channel] /= float64(factor)
		}
	}
}

// channelFactors returns a factor for each channel of each activation.
func channelFactors(g *models.Graph, extents map[*models.Tensor]extent, trust float64) map[*models.Tensor][]float32 {
	// Tied channels take a mean of their needs that is close to the largest.
	const power = 8
	ids, tied := tieChannels(g)
	sums, counts := make([]float64, len(tied)), make([]float64, len(tied))
	for _, group := range scaleGroups(g) {
		var needs []float64
		var channels []int
		for _, t := range group.sources {
			needs, channels = append(needs, extents[t].needs()...), append(channels, ids[t]...)
		}
		// Generated pictures tell which of the first layers' channels are strong, but nothing of the last ones'.
		strength, typical := 1-(1-trust)*group.depth, rootMeanSquare(needs)
		for i, need := range needs {
			set := tied.find(channels[i])
			sums[set] += math.Pow(need/typical, strength*power)
			counts[set]++
		}
	}
	for _, id := range slices.Concat(ids[g.Input], ids[g.Outputs[0]]) {
		counts[tied.find(id)] = 0
	}
	factors := map[*models.Tensor][]float32{}
	for t, channels := range ids {
		for _, id := range channels {
			factor := 1.0
			if set := tied.find(id); counts[set] > 0 {
				factor = max(math.Pow(sums[set]/counts[set], 1.0/power), smallestFactor)
			}
			factors[t] = append(factors[t], float32(factor))
		}
	}
	return factors
}

// tieChannels numbers the channels of every activation, and joins those that must have one factor: the
// terms of a sum, all along a residual stream.
func tieChannels(g *models.Graph) (ids map[*models.Tensor][]int, tied sets) {
	ids = map[*models.Tensor][]int{}
	fresh := func(t *models.Tensor) {
		for range t.Channels() {
			ids[t] = append(ids[t], tied.add())
		}
	}
	fresh(g.Input)
	for _, op := range g.Ops {
		switch op.Kind {
		case models.Conv, models.Dense:
			fresh(op.Output)
		case models.Add:
			for channel, id := range ids[op.Inputs[0]] {
				tied.join(id, ids[op.Inputs[1]][channel])
			}
			ids[op.Output] = ids[op.Inputs[0]]
		default:
			for _, x := range operands(op) {
				ids[op.Output] = append(ids[op.Output], ids[x]...)
			}
		}
	}
	return ids, tied
}
