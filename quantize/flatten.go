package quantize

import "edged/models"

// flattenMaps spells out the flattening before each dense layer that takes a map. The format lets it go
// unsaid, but LiteRT's GPU delegate then gets the layer wrong, and reports success.
func flattenMaps(g *models.Graph) {
	layers := g.Ops
	g.Ops = nil
	for _, op := range layers {
		if x := op.Inputs[0]; op.Kind == models.Dense && len(x.Shape) == 4 {
			flat := *x
			flat.Name, flat.Shape = x.Name+".flat", []int{1, x.Len()}
			shape := models.Constant(flat.Name+".shape", []int{2}, []int32{1, int32(x.Len())})
			g.Ops, op.Inputs[0] = append(g.Ops, &models.Op{Kind: models.Reshape, Inputs: []*models.Tensor{x, shape}, Output: &flat}), &flat
		}
		g.Ops = append(g.Ops, op)
	}
}
