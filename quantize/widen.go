package quantize

import "edged/models"

// widenStridedPoints writes each 1x1 filter with a stride as a 2x2 filter with three zero taps, which
// computes the same. LiteRT's GPU delegate gets the int8 1x1 form wrong, and reports success.
func widenStridedPoints(g *models.Graph) {
	for _, op := range g.Ops {
		if op.Kind != models.Conv || op.Stride == 1 || op.Inputs[1].Len() != op.Output.Channels()*op.Inputs[0].Channels() {
			continue
		}
		filters := op.Inputs[1]
		out, size := filters.Shape[0], len(filters.Data)/filters.Shape[0]
		wide := make([]byte, 4*len(filters.Data))
		for i := range out {
			copy(wide[4*i*size:], filters.Data[i*size:][:size])
		}
		filters.Shape, filters.Data = []int{out, 2, 2, filters.Channels()}, wide
		// An odd side needs one more row or column, at its end, which is where SAME puts it.
		op.Same = true
	}
}
