package network

import (
	"slices"

	"edged/models"
)

// maxReach bounds a window, a stride and a margin.
const maxReach = 1024

// Margins are the zeros around a map: top, left, bottom, right.
type Margins [4]int

// Slide is how a window moves over a map.
type Slide struct {
	Stride  int
	Margins Margins
}

// centred pads by half the window, so that a stride of one keeps the map's size.
func centred(height, width, stride int) Slide {
	return Slide{Stride: stride, Margins: Margins{height / 2, width / 2, height / 2, width / 2}}
}

// Same returns the margins of TensorFlow's SAME padding around the map x. stride must be positive.
func Same(x *models.Tensor, height, width, stride int) (m Margins) {
	for axis, window := range []int{height, width} {
		side := x.Shape[axis+1]
		total := max(0, (side-1)/stride*stride+window-side)
		m[axis], m[axis+2] = total/2, total-total/2
	}
	return m
}

// Pad puts zeros around a map.
func (b *Builder) Pad(x *models.Tensor, name string, m Margins) *models.Tensor {
	if m == (Margins{}) || !b.check(len(x.Shape) == 4 && slices.Min(m[:]) >= 0 && slices.Max(m[:]) <= maxReach, "%s cannot pad the shape %v by %v", name, x.Shape, m) {
		return x
	}
	amounts := models.Constant(name+".margins", []int{4, 2}, []int32{0, 0, int32(m[0]), int32(m[2]), int32(m[1]), int32(m[3]), 0, 0})
	pad := models.Op{Kind: models.Pad, Inputs: []*models.Tensor{x, amounts}}
	return b.emit(pad, name, 1, x.Shape[1]+m[0]+m[2], x.Shape[2]+m[1]+m[3], x.Channels())
}

// MaxPool takes the largest value in each square window.
func (b *Builder) MaxPool(x *models.Tensor, name string, window int, slide Slide) *models.Tensor {
	// Only then do zeros in the margins do what minus infinity would.
	b.check(b.rectified[x] || slide.Margins == Margins{}, "%s pads a max-pool that does not follow a ReLU, which edged does not support", name)
	return b.slide(models.Op{Kind: models.MaxPool, Inputs: []*models.Tensor{x}, Window: window}, name, window, window, x.Channels(), slide)
}

// AveragePool takes the mean of each square window. The margins do not count: Pad first if they should.
func (b *Builder) AveragePool(x *models.Tensor, name string, window int, slide Slide) *models.Tensor {
	if len(x.Shape) == 4 && x.Shape[1] == window && x.Shape[2] == window && slide.Margins == (Margins{}) {
		return b.GlobalPool(x, name)
	}
	return b.slide(models.Op{Kind: models.AveragePool, Inputs: []*models.Tensor{x}, Window: window}, name, window, window, x.Channels(), slide)
}

// slide adds an operation with a window.
func (b *Builder) slide(op models.Op, name string, height, width, channels int, s Slide) *models.Tensor {
	x, m := op.Inputs[0], s.Margins
	ok := len(x.Shape) == 4 && min(height, width, s.Stride) >= 1 && max(height, width, s.Stride) <= maxReach
	if !b.check(ok, "%s cannot slide a window of %dx%d by %d over the shape %v", name, width, height, s.Stride, x.Shape) {
		return x
	}
	rows, columns := x.Shape[1]+m[0]+m[2]-height, x.Shape[2]+m[1]+m[3]-width
	b.check(min(rows, columns) >= 0, "the picture is too small for layer %s: give a larger --size", name)
	// At larger strides SAME depends on the picture's size, so the padding is spelled out wherever it can be.
	op.Stride, op.Same = s.Stride, m == Same(x, height, width, s.Stride) && (s.Stride == 1 || op.Kind == models.AveragePool)
	if !op.Same {
		b.check(op.Kind != models.AveragePool || m == Margins{}, "%s leaves the margins %v out of its mean, which edged does not support", name, m)
		op.Inputs[0] = b.Pad(x, name+".padded", m)
	}
	return b.emit(op, name, 1, rows/s.Stride+1, columns/s.Stride+1, channels)
}
