package models

import (
	"fmt"
	"slices"
)

// Prune drops the operations that no output depends on.
func (g *Graph) Prune() {
	needed := map[*Tensor]bool{}
	for _, t := range g.Outputs {
		needed[t] = true
	}
	for _, op := range slices.Backward(g.Ops) {
		for _, t := range op.Inputs {
			needed[t] = needed[t] || needed[op.Output]
		}
	}
	g.Ops = slices.DeleteFunc(g.Ops, func(op *Op) bool { return !needed[op.Output] })
}

// Resize makes the graph take pictures of another size. Its weights fit any, as long as it ends in a global pool.
func (g *Graph) Resize(width, height int) error {
	g.Input.Shape[1], g.Input.Shape[2] = height, width
	for _, op := range g.Ops {
		if len(op.Output.Shape) != 4 {
			continue
		}
		for axis := 1; axis <= 2; axis++ {
			if op.Output.Shape[axis] = op.side(axis); op.Output.Shape[axis] < 1 {
				return fmt.Errorf("layer %s cannot take a picture of %dx%d", op.Output.Name, width, height)
			}
		}
	}
	return nil
}

// side returns the output's height (axis 1) or width (axis 2), or 0 if the inputs do not fit the operation.
func (op *Op) side(axis int) int {
	if len(op.Inputs) == 0 || len(op.Inputs[0].Shape) != 4 {
		return 0
	}
	in, second := op.Inputs[0].Shape[axis], op.Inputs[min(1, len(op.Inputs)-1)]
	switch {
	case op.Kind == Conv && len(second.Shape) == 4:
		return op.slide(in, second.Shape[axis])
	case op.Kind == MaxPool || op.Kind == AveragePool:
		return op.slide(in, op.Window)
	case op.Kind == Pad && len(View[int32](second.Data)) == 8:
		amounts := View[int32](second.Data)
		return in + int(amounts[2*axis]+amounts[2*axis+1])
	case op.Kind == SpaceToDepth && op.Window > 0 && in%op.Window == 0:
		return in / op.Window
	case op.Kind == Add || op.Kind == Concat || op.Kind == Quantize || op.Kind == Dequantize:
		return in
	}
	return 0
}

// slide counts the places of a window along a side.
func (op *Op) slide(side, window int) int {
	if op.Same {
		window = 1
	}
	if op.Stride < 1 || side < window {
		return 0
	}
	return (side-window)/op.Stride + 1
}
