package quantize

import (
	"math"
	"slices"

	"edged/models"
)

// toInt8 quantizes a float graph in place: activations by their calibrated range, filters by channel.
// From the global pool on, activations stay float, so that no range can clip or tie the logits.
// With correctBias, each bias takes back the mean error that rounding its filter brings.
func toInt8(g *models.Graph, seen map[*models.Tensor]*activity, correctBias bool) {
	var low, high float32
	for channel := range 3 {
		low = min(low, g.Card.Recipe.Normalize(channel, 0))
		high = max(high, g.Card.Recipe.Normalize(channel, math.MaxUint8))
	}
	setRange(g.Input, low, high)

	var ops []*models.Op
	for _, op := range g.Ops {
		x := op.Inputs[0]
		switch op.Kind {
		case models.Mean:
			op.Inputs[0] = &models.Tensor{Name: x.Name + ".float", Shape: x.Shape}
			ops = append(ops, &models.Op{Kind: models.Dequantize, Inputs: []*models.Tensor{x}, Output: op.Inputs[0]})
		case models.Pad, models.MaxPool:
			op.Output.Type, op.Output.Scales, op.Output.ZeroPoint = x.Type, x.Scales, x.ZeroPoint
		case models.Conv, models.Dense:
			var means []float64
			if correctBias && seen[x] != nil {
				means = seen[x].means
			}
			quantizeWeights(op, means)
		default:
		}
		if op.Inputs[0].Type == models.Int8 && op.Output.Type != models.Int8 {
			setRange(op.Output, seen[op.Output].low, seen[op.Output].high)
		}
		ops = append(ops, op)
	}
	g.Ops = ops
}

// setRange makes t an int8 tensor that spans low to high, which include zero.
func setRange(t *models.Tensor, low, high float32) {
	const smallestSpan = 1e-3 // A layer that never fired still needs a scale.
	scale := max(high-low, smallestSpan) / math.MaxUint8
	t.Type, t.Scales, t.ZeroPoint = models.Int8, []float32{scale}, math.MinInt8-int(math.Round(float64(low/scale)))
}

// quantizeWeights rounds a convolution's or dense layer's weights and bias. inputMeans may be nil.
func quantizeWeights(op *models.Op, inputMeans []float64) {
	x, filters, biases := op.Inputs[0], op.Inputs[1], op.Inputs[2]
	bias := slices.Clone(floats(biases))
	size := filters.Len() / len(bias)
	stored, scales := make([]int8, filters.Len()), make([]float32, len(bias))
	for i := range bias {
		filter := floats(filters)[i*size:][:size]
		scales[i] = max(slices.Max(filter), -slices.Min(filter), smallestWeight(x, bias[i])) / math.MaxInt8
		for j, weight := range filter {
			level := math.Round(float64(weight / scales[i]))
			stored[i*size+j] = int8(level)
			if inputMeans != nil {
				bias[i] += float32((float64(weight) - level*float64(scales[i])) * inputMeans[j%len(inputMeans)])
			}
		}
	}
	filters.Type, filters.Data, filters.Scales = models.Int8, models.Bytes(stored), scales
	biases.Data = models.Bytes(bias)
	if x.Type == models.Int8 {
		quantizeBias(biases, x.Scales[0], scales)
	}
}

// smallestWeight is the least that a filter's largest weight counts as. Batch norm can shrink a dead
// channel's filter to almost nothing, and at that scale its bias would not fit into 32 bits.
func smallestWeight(x *models.Tensor, bias float32) float32 {
	const floor, largestStoredBias = 1e-5, 1 << 24
	if x.Type != models.Int8 {
		return floor
	}
	return max(floor, max(bias, -bias)/x.Scales[0]/largestStoredBias*math.MaxInt8)
}

func quantizeBias(bias *models.Tensor, inputScale float32, filterScales []float32) {
	stored, scales := make([]int32, bias.Len()), make([]float32, bias.Len())
	for i, value := range floats(bias) {
		scales[i] = inputScale * filterScales[i]
		stored[i] = int32(math.Round(float64(value) / float64(scales[i])))
	}
	bias.Type, bias.Data, bias.Scales = models.Int32, models.Bytes(stored), scales
}
