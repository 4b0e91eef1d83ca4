package quantize

import (
	"context"
	"math"
	"slices"

	"edged/models"
)

// toInt8 returns a quantized copy of the float graph, and uses the calibration up.
func (j Job) toInt8(ctx context.Context, float *models.Graph, seen calibration, trust float64) (*models.Graph, error) {
	g := float.Clone()
	for i, group := range scaleGroups(g) {
		low, high := seen.histograms[i].bestRange(group.depth)
		low, high = low*headroom(group.depth, trust), high*headroom(group.depth, trust)
		if i == 0 {
			low, high = inputRange(g.Card.Recipe, len(group.sources) > 1, low, high)
		}
		for _, t := range group.members {
			setRange(t, low, high)
		}
	}
	layers := g.Ops
	g.Ops = nil
	for i, op := range layers {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		original := float.Ops[i].Output
		switch {
		case seen.moments[original] != nil:
			roundWeights(op, seen.moments[original], trust, j.Threads)
			delete(seen.moments, original)
			g.Ops = append(g.Ops, op)
		case op.Output.Type != models.Int8 || op.Kind == models.AveragePool: // XNNPACK has that only in float.
			appendInFloat(g, op)
		default:
			g.Ops = append(g.Ops, op)
		}
		j.progress("rounding", i+1, len(layers))
	}
	return g, nil
}

// inputRange holds every pixel and, if the input shares its scale with computed values, their range too.
func inputRange(recipe models.Recipe, shared bool, low, high float64) (float64, float64) {
	if !shared {
		low, high = 0, 0
	}
	for channel := range 3 {
		low = min(low, float64(recipe.Normalize(channel, 0)))
		high = max(high, float64(recipe.Normalize(channel, math.MaxUint8)))
	}
	return low, high
}

// setRange makes t an int8 tensor that spans low to high, which include zero.
func setRange(t *models.Tensor, low, high float64) {
	scale := max(high-low, smallestSpan) / math.MaxUint8
	t.Type, t.Scales, t.ZeroPoint = models.Int8, []float32{float32(scale)}, math.MinInt8-int(math.Round(low/scale))
}

// appendInFloat adds an operation that computes in float, with whatever converts its inputs and output.
func appendInFloat(g *models.Graph, op *models.Op) {
	inFloat := func(t *models.Tensor) *models.Tensor {
		return &models.Tensor{Name: t.Name + ".float", Shape: slices.Clone(t.Shape)}
	}
	for i, x := range op.Inputs {
		if x.Type == models.Int8 {
			op.Inputs[i] = inFloat(x)
			g.Ops = append(g.Ops, &models.Op{Kind: models.Dequantize, Inputs: []*models.Tensor{x}, Output: op.Inputs[i]})
		}
	}
	appendInFloat16(g, op)
	if output := op.Output; output.Type == models.Int8 {
		op.Output = inFloat(output)
		g.Ops = append(g.Ops, &models.Op{Kind: models.Quantize, Inputs: []*models.Tensor{op.Output}, Output: output})
	}
}
