package teach

import (
	"slices"

	"edged/models"
)

// builder appends float layers to a graph. It uses only operations that both XNNPACK and the GPU delegate take.
type builder struct{ *models.Graph }

func (b builder) emit(kind models.Kind, name string, shape []int, inputs ...*models.Tensor) *models.Tensor {
	output := &models.Tensor{Name: name, Shape: shape}
	b.Ops = append(b.Ops, &models.Op{Kind: kind, Inputs: inputs, Output: output})
	return output
}

// pool averages an int8 activation over all positions.
func (b builder) pool(name string, x *models.Tensor) *models.Tensor {
	x = b.emit(models.Dequantize, name+".float", x.Shape, x)
	return b.emit(models.Mean, name, []int{1, x.Channels()}, x, models.Constant(name+".axes", []int{2}, []int32{1, 2}))
}

// normalize scales x to a length of one. It spells out L2_NORMALIZATION, which the GPU delegate does not take.
func (b builder) normalize(name string, x *models.Tensor) *models.Tensor {
	const epsilon = 1e-12
	squares := b.emit(models.Mul, name+".squares", x.Shape, x, x)
	sum := b.dense(name+".sum", squares, []vector{slices.Repeat(vector{1}, x.Channels())}, vector{epsilon})
	return b.emit(models.Mul, name, x.Shape, x, b.emit(models.Rsqrt, name+".scale", sum.Shape, sum))
}

// dense has a row of weights and a bias for each output.
func (b builder) dense(name string, x *models.Tensor, rows []vector, biases vector) *models.Tensor {
	return b.emit(models.Dense, name, []int{1, len(rows)}, x,
		models.Constant(name+".weight", []int{len(rows), x.Channels()}, convert[float32](slices.Concat(rows...))),
		models.Constant(name+".bias", []int{len(rows)}, convert[float32](biases)))
}

func (b builder) max(name string, x *models.Tensor) *models.Tensor {
	return b.emit(models.Max, name, []int{1, 1}, x, models.Constant(name+".axes", []int{1}, []int32{1}))
}

func (b builder) add(name string, x, y *models.Tensor) *models.Tensor {
	return b.emit(models.Add, name, x.Shape, x, y)
}

// scale multiplies a single value by each factor.
func (b builder) scale(name string, x *models.Tensor, factors ...float64) *models.Tensor {
	return b.dense(name, x, slices.Collect(slices.Chunk(factors, 1)), make(vector, len(factors)))
}

func convert[To, From float32 | float64](values []From) []To {
	result := make([]To, len(values))
	for i, value := range values {
		result[i] = To(value)
	}
	return result
}
