package network

import (
	"errors"
	"fmt"
	"slices"

	"edged/models"
)

// SwapRedAndBlue makes a network that was trained on BGR take RGB, by reordering the weights of its first layer.
func SwapRedAndBlue(g *models.Graph) error {
	picture := map[*models.Tensor]bool{g.Input: true}
	for _, op := range g.Ops {
		if !slices.ContainsFunc(op.Inputs, func(x *models.Tensor) bool { return picture[x] }) {
			continue
		}
		switch op.Kind {
		case models.Pad, models.MaxPool, models.AveragePool:
			picture[op.Output] = true
		case models.Conv, models.Dense:
			for pixel := range slices.Chunk(floats(op.Inputs[1]), 3) {
				slices.Reverse(pixel)
			}
		default:
			return fmt.Errorf("layer %s takes the picture without weights, so its channels cannot be swapped", op.Output.Name)
		}
	}
	return nil
}

// SplitLogit turns one logit, which was trained with a sigmoid, into the two whose softmax is the same: no, and yes.
func SplitLogit(g *models.Graph) error {
	head := g.Ops[len(g.Ops)-1]
	if head.Kind != models.Dense {
		return errors.New("the network has one output, which does not come from a linear layer")
	}
	for _, t := range head.Inputs[1:] {
		t.Shape[0], t.Data = 2, slices.Concat(make([]byte, len(t.Data)), t.Data)
	}
	head.Output.Shape[1] = 2
	return nil
}
