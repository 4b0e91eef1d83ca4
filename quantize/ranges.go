package quantize

import (
	"math"

	"edged/models"
)

// spread sums up a series of numbers.
type spread struct{ count, sum, squares float64 }

func (s *spread) add(value float32) {
	s.count, s.sum, s.squares = s.count+1, s.sum+float64(value), s.squares+float64(value)*float64(value)
}

// at returns the mean plus that many standard deviations.
func (s spread) at(deviations float64) float32 {
	mean := s.sum / s.count
	return float32(mean + deviations*math.Sqrt(max(0, s.squares/s.count-mean*mean)))
}

// trimOutliers keeps the one most extreme photo from coarsening the steps for all others.
func trimOutliers(seen map[*models.Tensor]*activity) {
	const deviations = 3
	for _, a := range seen {
		a.low, a.high = max(a.low, a.lows.at(-deviations)), min(a.high, a.highs.at(deviations))
	}
}

// addHeadroom widens ranges that were measured on generated pictures, up to twice at the last layer.
// The deeper a layer, the more it answers to real objects, which those pictures lack.
func addHeadroom(g *models.Graph, seen map[*models.Tensor]*activity) {
	for i, op := range g.Ops {
		depth := float32(i) / float32(len(g.Ops))
		seen[op.Output].low *= 1 + depth*depth
		seen[op.Output].high *= 1 + depth*depth
	}
}

// trimBeforeReLU narrows the ranges of the two terms of a sum that a ReLU follows. A term below minus the
// other's highest value gives zero however low it is, so the finer steps cost nothing.
func trimBeforeReLU(g *models.Graph, seen map[*models.Tensor]*activity) {
	uses := g.Uses()
	for _, op := range g.Ops {
		if op.Kind != models.Add || !op.ReLU {
			continue
		}
		for i, term := range op.Inputs {
			if other := seen[op.Inputs[1-i]]; uses[term] == 1 && other != nil && seen[term] != nil {
				seen[term].low = max(seen[term].low, -other.high)
			}
		}
	}
}
