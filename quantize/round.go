package quantize

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	"edged/models"
)

// roundWeights makes a layer's weights int8, with a scale for each filter, and its bias int32. The bias takes
// back the mean error that is left, as far as the calibration's means can be trusted.
func roundWeights(op *models.Op, seen *moments, trust float64, threads int) {
	x, filters, biases := op.Inputs[0], op.Inputs[1], op.Inputs[2]
	weights, bias := floats(filters), floats(biases)
	size := len(weights) / len(bias)
	stored, scales := make([]int8, len(weights)), make([]float32, len(bias))
	for i := range bias {
		largest := math.Float32frombits(largestBits(weights[i*size:][:size], 1)[0])
		scales[i] = max(largest, smallestWeight(x, bias[i])) / math.MaxInt8
	}
	shifts := make([][]float64, len(seen.blocks))
	var workers errgroup.Group
	workers.SetLimit(threads)
	for i, b := range seen.blocks {
		workers.Go(func() error {
			shifts[i] = b.round(weights, scales, stored, seen.count)
			return nil
		})
	}
	_ = workers.Wait() // None fails.
	filters.Type, filters.Data, filters.Scales = models.Int8, models.Bytes(stored), scales

	storedBias, biasScales := make([]int32, len(bias)), make([]float32, len(bias))
	for i := range bias {
		corrected := float64(bias[i])
		for _, shift := range shifts {
			corrected += trust * shift[i]
		}
		biasScales[i] = x.Scales[0] * scales[i]
		storedBias[i] = int32(math.Round(corrected / float64(biasScales[i])))
	}
	biases.Type, biases.Data, biases.Scales = models.Int32, models.Bytes(storedBias), biasScales
}

// smallestWeight is the least that a filter's largest weight counts as. Batch norm can shrink a dead
// channel's filter to almost nothing, and at that scale its bias would not fit into 32 bits.
func smallestWeight(x *models.Tensor, bias float32) float32 {
	const floor, largestStoredBias = 1e-5, 1 << 24
	return max(floor, max(bias, -bias)/x.Scales[0]/largestStoredBias*math.MaxInt8)
}

// round stores the block's part of each filter, and returns by how much that lowers each filter's mean output.
// Weights are rounded one by one, and each makes up for the errors before it as far as its input goes along
// with theirs. This is GPTQ (Frantar et al. 2022), in the form that needs no inverse (Chee et al. 2023).
func (b *block) round(weights, scales []float32, stored []int8, count int) (shifts []float64) {
	order, feedback := b.feedback(count)
	n, size, dot := len(order), len(weights)/len(scales), blas32.Implementation().Sdot
	errors, shifts := make([]float32, n), make([]float64, len(scales))
	for filter, scale := range scales {
		for i := n - 1; i >= 0; i-- {
			at := filter*size + b.inputs[order[i]]
			wanted := weights[at]/scale + dot(n-1-i, feedback[i*n+i+1:], 1, errors[i+1:], 1)
			stored[at] = int8(min(max(int(math.RoundToEven(float64(wanted))), -math.MaxInt8), math.MaxInt8))
			errors[i] = weights[at]/scale - float32(stored[at])
			shifts[filter] += float64(errors[i]) * b.sums[order[i]]
		}
		shifts[filter] *= float64(scale) / float64(count)
	}
	return shifts
}

// feedback sorts the inputs by strength, and returns an upper triangle: row i has the share that input i
// takes over of each stronger one's error.
func (b *block) feedback(count int) (order []int, feedback []float32) {
	n, mean := len(b.inputs), 0.0
	for i := range n {
		order, mean = append(order, i), mean+float64(b.products[i*n+i])/float64(n)
	}
	slices.SortStableFunc(order, func(i, k int) int { return cmp.Compare(b.products[i*n+i], b.products[k*n+k]) })
	// Damping keeps it from leaning on relations that few samples show by chance.
	damping := mean * (0.001 + 0.3*float64(n)/float64(count))
	matrix := blas64.Symmetric{N: n, Stride: n, Uplo: blas.Upper, Data: make([]float64, n*n)}
	for i := range n {
		for k := i; k < n; k++ {
			matrix.Data[i*n+k] = float64(b.products[order[i]*n+order[k]])
		}
		matrix.Data[i*n+i] += damping
	}
	feedback = make([]float32, n*n)
	// Inputs that were always zero have no factor, and get plain rounding.
	if factor, ok := lapack64.Potrf(matrix); ok {
		for i := range n {
			for k := i + 1; k < n; k++ {
				feedback[i*n+k] = float32(factor.Data[i*n+k] / factor.Data[i*n+i])
			}
		}
	}
	return order, feedback
}
