package quantize

import (
	"slices"

	"edged/models"
)

// packStem rewrites a first convolution of stride 2 as one of stride 1 over squares of 2x2 pixels, which
// computes the same. The int8 kernels take four or more channels at a time, and waste most of their work on three.
func packStem(g *models.Graph) {
	at := slices.IndexFunc(g.Ops, func(op *models.Op) bool { return op.Kind == models.Conv })
	op := g.Ops[at]
	x, filters := op.Inputs[0], op.Inputs[1]
	if op.Stride != 2 || op.Same || filters.Shape[1] != filters.Shape[2] || x.Shape[1]%2 != 0 || x.Shape[2]%2 != 0 {
		return
	}
	out, side, in := filters.Shape[0], filters.Shape[1], filters.Channels()
	half, pixel := (side+1)/2, len(filters.Data)/filters.Len()*in
	packed := make([]byte, out*half*half*4*pixel)
	for i := range out * side * side {
		filter, row, column := i/(side*side), i/side%side, i%side
		square, corner := (filter*half+row/2)*half+column/2, row%2*2+column%2
		copy(packed[(square*4+corner)*pixel:], filters.Data[i*pixel:][:pixel])
	}
	filters.Shape, filters.Data = []int{out, half, half, 4 * in}, packed

	squares := *x
	squares.Name, squares.Shape = x.Name+".squares", []int{1, x.Shape[1] / 2, x.Shape[2] / 2, 4 * in}
	op.Inputs[0], op.Stride = &squares, 1
	g.Ops = slices.Insert(g.Ops, at, &models.Op{Kind: models.SpaceToDepth, Window: 2, Inputs: []*models.Tensor{x}, Output: &squares})
}
