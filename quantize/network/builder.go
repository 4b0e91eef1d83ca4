// Package network builds the float graph of a classifier: from layers with PyTorch's meaning, and from
// the weights of the families whose shape those tell.
package network

import (
	"errors"
	"fmt"
	"slices"

	"edged/models"
	"edged/quantize/weights"
)

// maxValues bounds a network's weights and activations together. A .tflite file ends at 2 GiB.
const maxValues = 400 << 20

// Builder adds layers to a graph. It keeps its first error: after that, layers hand back their input.
type Builder struct {
	graph  models.Graph
	values int
	// rectified has the activations that are never negative.
	rectified map[*models.Tensor]bool
	err       error
}

// NewBuilder starts a graph that takes RGB pictures of this size.
func NewBuilder(height, width int) *Builder {
	input := &models.Tensor{Name: "input", Shape: []int{1, height, width, 3}}
	return &Builder{graph: models.Graph{Input: input}, rectified: map[*models.Tensor]bool{}}
}

// Input returns the picture.
func (b *Builder) Input() *models.Tensor { return b.graph.Input }

// Err returns the first error.
func (b *Builder) Err() error { return b.err }

// check records an error unless ok, and reports whether building goes on.
func (b *Builder) check(ok bool, format string, arguments ...any) bool {
	if b.err == nil && !ok {
		b.err = fmt.Errorf(format, arguments...)
	}
	return b.err == nil
}

func (b *Builder) fits(t weights.Tensor, ok bool) bool {
	return b.check(ok, "tensor %s has the shape %v, which does not fit its place in the network", t.Name, t.Shape)
}

// reserve counts a tensor towards maxValues.
func (b *Builder) reserve(name string, shape ...int) bool {
	length := 1
	for _, side := range shape {
		length = min(length*min(side, maxValues+1), maxValues+1)
	}
	b.values += length
	return b.check(b.values <= maxValues, "at %s, the network is too large: over %d million weights and activations", name, maxValues>>20)
}

// floats returns nil after an error.
func (b *Builder) floats(t weights.Tensor) (values []float32) {
	if b.reserve(t.Name, t.Len()) {
		values, b.err = t.Floats()
	}
	return values
}

// vector reads one value for each channel.
func (b *Builder) vector(t weights.Tensor, channels int) []float32 {
	b.fits(t, slices.Equal(t.Shape, []int{channels}))
	return b.floats(t)
}

func (b *Builder) emit(op models.Op, name string, shape ...int) *models.Tensor {
	if !b.reserve(name, shape...) {
		return op.Inputs[0]
	}
	op.Output = &models.Tensor{Name: name, Shape: shape}
	b.graph.Ops = append(b.graph.Ops, &op)
	switch op.Kind {
	case models.Pad, models.MaxPool, models.AveragePool, models.Concat, models.Add:
		b.rectified[op.Output] = !slices.ContainsFunc(op.Inputs, func(x *models.Tensor) bool { return x.Data == nil && !b.rectified[x] })
	default:
		b.rectified[op.Output] = op.ReLU
	}
	return op.Output
}

// Finish returns the graph that ends in these logits, with batch norm and ReLU folded into the layers before them.
func (b *Builder) Finish(logits *models.Tensor) (*models.Graph, error) {
	g := &b.graph
	if len(logits.Shape) == 4 && logits.Len() == logits.Channels() {
		logits = b.GlobalPool(logits, logits.Name+".flat")
	}
	if !b.check(len(logits.Shape) == 2, "the network ends in %s, a map of the shape %v: edged runs classifiers", logits.Name, logits.Shape) {
		return nil, b.err
	}
	g.Outputs = []*models.Tensor{logits}
	g.Prune()
	if b.fold(); b.err != nil {
		return nil, b.err
	}
	if !slices.ContainsFunc(g.Ops, func(op *models.Op) bool { return op.Kind == models.Conv }) {
		return nil, errors.New("the network has no convolution")
	}
	return g, nil
}

func floats(t *models.Tensor) []float32 { return models.View[float32](t.Data) }
