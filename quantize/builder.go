package quantize

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"edged/models"
)

const batchNormEpsilon = 1e-5

// builder makes a float graph from layers with PyTorch's meaning. It uses up its weights, and keeps
// its first error: after that, layers hand back their input.
type builder struct {
	graph   models.Graph
	weights weights
	err     error
}

// anySize in a wanted shape matches every size.
const anySize = -1

func newBuilder(w weights, height, width int) *builder {
	input := &models.Tensor{Name: "input", Shape: []int{1, height, width, 3}}
	return &builder{graph: models.Graph{Input: input}, weights: maps.Clone(w)}
}

func (b *builder) has(layer string) bool { return b.err == nil && b.weights[layer+".weight"] != nil }

func (b *builder) take(name string, shape ...int) *models.Tensor {
	t := b.weights[name]
	delete(b.weights, name)
	switch {
	case b.err != nil:
	case t == nil:
		b.err = fmt.Errorf("tensor %s is missing", name)
	case !slices.EqualFunc(t.Shape, shape, func(has, wants int) bool { return has == wants || wants == anySize }):
		b.err = fmt.Errorf("tensor %s has the shape %v, which does not fit its place in the network", name, t.Shape)
	}
	return t
}

func (b *builder) emit(op models.Op, name string, shape ...int) *models.Tensor {
	op.Output = &models.Tensor{Name: name, Shape: shape}
	b.graph.Ops = append(b.graph.Ops, &op)
	return op.Output
}

// slide adds an operation whose window is padded by half its side, as in PyTorch.
func (b *builder) slide(op models.Op, name string, side, channels int) *models.Tensor {
	x := op.Inputs[0]
	height, width := x.Shape[1], x.Shape[2]
	// At larger strides SAME would shift the window, so the padding is spelled out.
	op.Same = op.Stride == 1
	if margin := side / 2; !op.Same && margin > 0 {
		m := int32(margin)
		amounts := models.Constant(name+".margins", []int{4, 2}, []int32{0, 0, m, m, m, m, 0, 0})
		pad := models.Op{Kind: models.Pad, Inputs: []*models.Tensor{x, amounts}}
		op.Inputs[0] = b.emit(pad, name+".padded", 1, height+2*margin, width+2*margin, x.Channels())
	}
	return b.emit(op, name, 1, (height-1)/op.Stride+1, (width-1)/op.Stride+1, channels)
}

func (b *builder) conv(x *models.Tensor, layer string, side, stride int) *models.Tensor {
	in := x.Channels()
	stored := b.take(layer+".weight", anySize, in, side, side)
	if b.err != nil {
		return x
	}
	out, taps := stored.Shape[0], side*side
	channelsLast := make([]float32, stored.Len())
	for i, value := range floats(stored) {
		filter, channel, tap := i/(in*taps), i/taps%in, i%taps
		channelsLast[(filter*taps+tap)*in+channel] = value
	}
	return b.slide(models.Op{Kind: models.Conv, Stride: stride, Inputs: []*models.Tensor{
		x,
		models.Constant(stored.Name, []int{out, side, side, in}, channelsLast),
		models.Constant(layer+".bias", []int{out}, make([]float32, out)),
	}}, layer, side, out)
}

func (b *builder) batchNorm(x *models.Tensor, layer string) *models.Tensor {
	n := x.Channels()
	gain, bias := b.take(layer+".weight", n), b.take(layer+".bias", n)
	mean, variance := b.take(layer+".running_mean", n), b.take(layer+".running_var", n)
	if b.err == nil && slices.Min(floats(variance)) < 0 {
		b.err = fmt.Errorf("tensor %s holds a negative variance", variance.Name)
	}
	if b.err != nil {
		return x
	}
	scale, shift := make([]float32, n), make([]float32, n)
	for i := range n {
		factor := float64(floats(gain)[i]) / math.Sqrt(float64(floats(variance)[i])+batchNormEpsilon)
		scale[i], shift[i] = float32(factor), float32(float64(floats(bias)[i])-factor*float64(floats(mean)[i]))
	}
	return b.emit(models.Op{Kind: models.BatchNorm, Inputs: []*models.Tensor{
		x, models.Constant(layer+".scale", []int{n}, scale), models.Constant(layer+".shift", []int{n}, shift),
	}}, layer, x.Shape...)
}

// relu applies to x, which must be the newest layer's output.
func (b *builder) relu(x *models.Tensor) *models.Tensor {
	if b.err == nil {
		b.graph.Ops[len(b.graph.Ops)-1].ReLU = true
	}
	return x
}

// maxPool pads with zero, so x must not be negative.
func (b *builder) maxPool(x *models.Tensor, name string, side, stride int) *models.Tensor {
	return b.slide(models.Op{Kind: models.MaxPool, Inputs: []*models.Tensor{x}, Window: side, Stride: stride}, name, side, x.Channels())
}

func (b *builder) add(x, y *models.Tensor, name string) *models.Tensor {
	if b.err == nil && !slices.Equal(x.Shape, y.Shape) {
		b.err = fmt.Errorf("%s adds the shapes %v and %v", name, x.Shape, y.Shape)
	}
	return b.emit(models.Op{Kind: models.Add, Inputs: []*models.Tensor{x, y}}, name, x.Shape...)
}

func (b *builder) globalPool(x *models.Tensor, name string) *models.Tensor {
	axes := models.Constant(name+".axes", []int{2}, []int32{1, 2})
	return b.emit(models.Op{Kind: models.Mean, Inputs: []*models.Tensor{x, axes}}, name, 1, x.Channels())
}

func (b *builder) dense(x *models.Tensor, layer string) *models.Tensor {
	matrix := b.take(layer+".weight", anySize, x.Channels())
	if b.err != nil {
		return x
	}
	out := matrix.Shape[0]
	return b.emit(models.Op{Kind: models.Dense, Inputs: []*models.Tensor{x, matrix, b.take(layer+".bias", out)}}, layer, 1, out)
}

// finish returns the graph, if every weight has found its place.
func (b *builder) finish(output *models.Tensor) (*models.Graph, error) {
	if b.err != nil {
		return nil, b.err
	}
	if unused := slices.Sorted(maps.Keys(b.weights)); len(unused) > 0 {
		return nil, fmt.Errorf("tensor %s has no place in the network", unused[0])
	}
	b.graph.Outputs = []*models.Tensor{output}
	return &b.graph, nil
}
