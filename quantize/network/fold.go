package network

import (
	"slices"

	"edged/models"
)

// fold merges each batch norm, scaling and ReLU into the layer that feeds it and nothing else. One that has
// no such layer, as in a pre-activation ResNet, becomes a layer of its own.
func (b *Builder) fold() {
	g := &b.graph
	producers, uses := map[*models.Tensor]*models.Op{}, g.Uses()
	var ops []*models.Op
	for _, op := range g.Ops {
		before := producers[op.Inputs[0]]
		if op.Kind == models.BatchNorm && before != nil && uses[before.Output] == 1 && absorb(before, op) {
			op.Output.Name = before.Output.Name
			before.Output, before.ReLU = op.Output, op.ReLU
			producers[op.Output] = before
			continue
		}
		if op.Kind == models.BatchNorm {
			b.standAlone(op)
		}
		if b.err != nil {
			return
		}
		ops, producers[op.Output] = append(ops, op), op
	}
	g.Ops = ops
}

// absorb scales and shifts a layer's output as norm would, if it can.
func absorb(layer, norm *models.Op) bool {
	scale, shift := floats(norm.Inputs[1]), floats(norm.Inputs[2])
	neutral := slices.Min(scale) == 1 && slices.Max(scale) == 1 && slices.Min(shift) == 0 && slices.Max(shift) == 0
	if layer.ReLU || layer.Kind != models.Conv && layer.Kind != models.Dense && (layer.Kind != models.Add || !neutral) {
		return false
	}
	if neutral {
		return true
	}
	filters, bias := floats(layer.Inputs[1]), floats(layer.Inputs[2])
	size := len(filters) / len(bias)
	for i := range bias {
		for j := i * size; j < (i+1)*size; j++ {
			filters[j] *= scale[i]
		}
		bias[i] = bias[i]*scale[i] + shift[i]
	}
	return true
}

func (b *Builder) standAlone(norm *models.Op) {
	channels := norm.Output.Channels()
	filters := b.diagonal(norm.Output.Name, floats(norm.Inputs[1]), 0, channels)
	if b.err != nil {
		return
	}
	norm.Inputs[1], norm.Inputs[2].Name = filters, norm.Output.Name+".bias"
	if len(norm.Output.Shape) == 2 {
		norm.Kind, filters.Shape = models.Dense, []int{channels, channels}
	} else {
		norm.Kind, norm.Stride, norm.Same = models.Conv, 1, true
	}
}
