package network

import (
	"math"
	"slices"

	"edged/models"
	"edged/quantize/weights"
)

// Conv adds a convolution with filters of the shape [out, in, height, width]. bias may be nil.
func (b *Builder) Conv(x *models.Tensor, name string, filters weights.Tensor, bias *weights.Tensor, slide Slide) *models.Tensor {
	if len(x.Shape) == 2 && slide.Margins == (Margins{}) {
		return b.Dense(x, name, filters, bias)
	}
	if x == b.Input() && len(filters.Shape) == 4 {
		b.check(filters.Shape[1] == 3, "tensor %s takes pictures of %d channels, and edged gives RGB", filters.Name, filters.Shape[1])
	}
	if !b.fits(filters, len(x.Shape) == 4 && len(filters.Shape) == 4 && filters.Shape[1] == x.Channels()) {
		return x
	}
	filters = filters.Permute(0, 2, 3, 1)
	inputs := b.weighted(x, name, filters, bias)
	if b.err != nil {
		return x
	}
	return b.slide(models.Op{Kind: models.Conv, Inputs: inputs}, name, filters.Shape[1], filters.Shape[2], filters.Shape[0], slide)
}

// Dense adds a linear layer over all of x, flattened as PyTorch does. matrix is [out, in], or a filter that covers x.
func (b *Builder) Dense(x *models.Tensor, name string, matrix weights.Tensor, bias *weights.Tensor) *models.Tensor {
	covered := []int{x.Channels(), 1, 1}
	if len(x.Shape) == 4 {
		covered = []int{x.Channels(), x.Shape[1], x.Shape[2]}
	}
	stored := matrix
	if len(matrix.Shape) == 2 && matrix.Shape[1] == x.Len() {
		matrix = matrix.Unflatten(covered...)
	}
	ok := len(matrix.Shape) == 4 && slices.Equal(matrix.Shape[1:], covered)
	b.check(ok || x.Len() == x.Channels(), "tensor %s has the shape %v, and gets a map of %v: give --size the size that the network was trained at",
		stored.Name, stored.Shape, covered)
	if !b.fits(stored, ok) {
		return x
	}
	inputs := b.weighted(x, name, matrix.Permute(0, 2, 3, 1), bias)
	if b.err != nil {
		return x
	}
	inputs[1].Shape = []int{matrix.Shape[0], x.Len()}
	return b.emit(models.Op{Kind: models.Dense, Inputs: inputs}, name, 1, matrix.Shape[0])
}

// weighted returns the inputs of a convolution or dense layer, or nil after an error.
func (b *Builder) weighted(x *models.Tensor, name string, filters weights.Tensor, bias *weights.Tensor) []*models.Tensor {
	values, out := b.floats(filters), filters.Shape[0]
	if b.err != nil {
		return nil
	}
	biases := make([]float32, out)
	if bias != nil {
		biases = b.vector(*bias, out)
	}
	return []*models.Tensor{x, models.Constant(name+".weight", filters.Shape, values), models.Constant(name+".bias", []int{out}, biases)}
}

// Norm is a trained batch norm.
type Norm struct {
	Gain, Bias, Mean, Variance weights.Tensor
	Epsilon                    float64
}

// BatchNorm adds a batch norm.
func (b *Builder) BatchNorm(x *models.Tensor, name string, norm Norm) *models.Tensor {
	n := x.Channels()
	gain, bias, mean, variance := b.vector(norm.Gain, n), b.vector(norm.Bias, n), b.vector(norm.Mean, n), b.vector(norm.Variance, n)
	if b.err != nil || !b.check(slices.Min(variance) >= 0, "tensor %s holds a negative variance", norm.Variance.Name) {
		return x
	}
	scale, shift := make([]float32, n), make([]float32, n)
	for i := range n {
		factor := float64(gain[i]) / math.Sqrt(float64(variance[i])+norm.Epsilon)
		scale[i], shift[i] = float32(factor), float32(float64(bias[i])-factor*float64(mean[i]))
	}
	return b.affine(x, name, scale, shift, false)
}

// Affine multiplies by scale and adds shift. Each has one value, or one for each channel.
func (b *Builder) Affine(x *models.Tensor, name string, scale, shift []float32) *models.Tensor {
	return b.affine(x, name, scale, shift, false)
}

// ReLU sets what is negative to zero.
func (b *Builder) ReLU(x *models.Tensor) *models.Tensor {
	if b.rectified[x] {
		return x
	}
	return b.affine(x, x.Name+".relu", []float32{1}, []float32{0}, true)
}

func (b *Builder) affine(x *models.Tensor, name string, scale, shift []float32, relu bool) *models.Tensor {
	n, inputs := x.Channels(), []*models.Tensor{x}
	for _, values := range [][]float32{scale, shift} {
		if !b.check(len(values) == 1 || len(values) == n, "%s has %d values for %d channels", name, len(values), n) {
			return x
		}
		inputs = append(inputs, models.Constant(name, []int{n}, slices.Repeat(values, n/len(values))))
	}
	return b.emit(models.Op{Kind: models.BatchNorm, Inputs: inputs, ReLU: relu}, name, slices.Clone(x.Shape)...)
}

// Add adds two activations of one shape.
func (b *Builder) Add(x, y *models.Tensor, name string) *models.Tensor {
	b.check(slices.Equal(x.Shape, y.Shape), "%s adds the shapes %v and %v", name, x.Shape, y.Shape)
	return b.emit(models.Op{Kind: models.Add, Inputs: []*models.Tensor{x, y}}, name, slices.Clone(x.Shape)...)
}

// Concat joins the channels of one or more maps.
func (b *Builder) Concat(name string, parts ...*models.Tensor) *models.Tensor {
	first, channels := parts[0], 0
	for _, part := range parts {
		if !b.check(len(part.Shape) == 4 && slices.Equal(part.Shape[:3], first.Shape[:3]), "%s joins the shapes %v and %v", name, first.Shape, part.Shape) {
			return first
		}
		channels += part.Channels()
	}
	if len(parts) == 1 {
		return first
	}
	return b.emit(models.Op{Kind: models.Concat, Inputs: parts}, name, 1, first.Shape[1], first.Shape[2], channels)
}

// GlobalPool averages each channel over all positions.
func (b *Builder) GlobalPool(x *models.Tensor, name string) *models.Tensor {
	if len(x.Shape) == 2 {
		return x
	}
	axes := models.Constant(name+".axes", []int{2}, []int32{1, 2})
	return b.emit(models.Op{Kind: models.Mean, Inputs: []*models.Tensor{x, axes}}, name, 1, x.Channels())
}

// Subsample keeps every stride-th row and column, and puts channels of zeros before and after the others:
// the shortcut without weights of the CIFAR ResNets.
func (b *Builder) Subsample(x *models.Tensor, name string, stride, before, after int) *models.Tensor {
	ok := len(x.Shape) == 4 && min(before, after) >= 0 && max(before, after) < maxValues
	if !b.check(ok, "%s cannot widen the shape %v by %d and %d channels", name, x.Shape, before, after) {
		return x
	}
	out := before + x.Channels() + after
	filters := b.diagonal(name, slices.Repeat([]float32{1}, x.Channels()), before, out)
	if b.err != nil {
		return x
	}
	bias := models.Constant(name+".bias", []int{out}, make([]float32, out))
	return b.slide(models.Op{Kind: models.Conv, Inputs: []*models.Tensor{x, filters, bias}}, name, 1, 1, out, Slide{Stride: stride})
}

// diagonal returns out filters of 1x1, of which those from first on each scale one channel.
func (b *Builder) diagonal(name string, scale []float32, first, out int) *models.Tensor {
	in := len(scale)
	if !b.reserve(name, out, in) {
		return nil
	}
	values := make([]float32, out*in)
	for i, factor := range scale {
		values[(first+i)*in+i] = factor
	}
	return models.Constant(name+".weight", []int{out, 1, 1, in}, values)
}
