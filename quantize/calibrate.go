package quantize

import (
	"context"
	"math/rand/v2"
	"slices"

	"edged/models"
)

// calibration is what the pictures showed of the float graph. Its size does not depend on their number.
type calibration struct {
	groups     []*group
	histograms []*histogram // one for each group
	// moments has the inputs of each layer whose weights become int8, by its output.
	moments map[*models.Tensor]*moments
}

func (j Job) calibrate(ctx context.Context, g *models.Graph, s sample, extents map[*models.Tensor]extent) (calibration, error) {
	c := calibration{groups: scaleGroups(g), moments: map[*models.Tensor]*moments{}}
	for _, group := range c.groups {
		h := &histogram{reach: smallestSpan}
		for _, t := range group.sources {
			h.reach = max(h.reach, slices.Max(extents[t].largest))
		}
		c.histograms = append(c.histograms, h)
	}
	var layers []*models.Op
	float := staysFloat(g)
	for _, op := range g.Ops {
		if (op.Kind == models.Conv || op.Kind == models.Dense) && !float[op.Output] {
			layers, c.moments[op.Output] = append(layers, op), newMoments(op)
		}
	}
	products := &multiplier{library: j.Library}
	defer products.close()
	hidden, random := hiddenTerms(g), rand.New(rand.NewPCG(1, 0))
	return c, j.trace(ctx, "calibrating", g, s, func(values activations) error {
		for _, op := range layers {
			if err := c.moments[op.Output].add(values[op.Inputs[0]], random, products); err != nil {
				return err
			}
		}
		values.raiseHiddenTerms(g, hidden)
		for i, group := range c.groups {
			for _, t := range group.sources {
				c.histograms[i].add(values[t])
			}
		}
		return nil
	})
}
