package quantize

import (
	"slices"

	"edged/models"
)

// foldBatchNorm merges each batch norm into the convolution that feeds it and nothing else.
func foldBatchNorm(g *models.Graph) {
	producers, uses := map[*models.Tensor]*models.Op{}, g.Uses()
	for _, op := range g.Ops {
		producers[op.Output] = op
	}
	g.Ops = slices.DeleteFunc(g.Ops, func(norm *models.Op) bool {
		conv := producers[norm.Inputs[0]]
		if norm.Kind != models.BatchNorm || conv == nil || conv.Kind != models.Conv || conv.ReLU || uses[conv.Output] > 1 {
			return false
		}
		scale, shift := floats(norm.Inputs[1]), floats(norm.Inputs[2])
		filters, bias := slices.Clone(floats(conv.Inputs[1])), slices.Clone(floats(conv.Inputs[2]))
		size := len(filters) / len(bias)
		for i := range filters {
			filters[i] *= scale[i/size]
		}
		for i := range bias {
			bias[i] = bias[i]*scale[i] + shift[i]
		}
		conv.Inputs[1].Data, conv.Inputs[2].Data = models.Bytes(filters), models.Bytes(bias)
		conv.Output, conv.ReLU = norm.Output, norm.ReLU
		return true
	})
}
