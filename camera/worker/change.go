package worker

import (
	"image"
	"maps"
	"slices"

	"gocv.io/x/gocv"

	"edged/camera/wire"
)

// A crop has changed when one cell of a coarse grid has, in one colour, by more than changeLevel of 255.
// Each cell is a mean over many pixels, which sensor noise hardly moves.
const (
	changeGrid  = 28
	changeLevel = 8
)

// changes has the grid of the last crop that was delivered for each box. Measuring against that, and not
// against the frame before, lets a slow drift add up.
type changes struct{ delivered map[wire.Box][]byte }

func identity(box wire.Box) wire.Box {
	box.Always, box.SnapshotSide = false, 0
	return box
}

func (c *changes) keepOnly(boxes []wire.Box) {
	if c.delivered == nil {
		c.delivered = map[wire.Box][]byte{}
	}
	maps.DeleteFunc(c.delivered, func(known wire.Box, _ []byte) bool {
		return !slices.ContainsFunc(boxes, func(box wire.Box) bool { return identity(box) == known })
	})
}

// forget drops the references that crops have left, so that their boxes count as changed.
func (c *changes) forget(crops []wire.Crop) {
	maps.DeleteFunc(c.delivered, func(known wire.Box, _ []byte) bool {
		return slices.ContainsFunc(crops, func(crop wire.Crop) bool { return crop.Box == known.ID })
	})
}

// wanted reports whether to deliver the crop, and if so takes it as the new reference.
func (c *changes) wanted(box wire.Box, crop gocv.Mat) bool {
	cells := resize(crop.Region(image.Rectangle{Max: sizeOf(crop)}), image.Pt(changeGrid, changeGrid))
	defer cells.Close()
	alike := func(a, b byte) bool { return max(a, b)-min(a, b) <= changeLevel }
	if !box.Always && slices.EqualFunc(cells.DataPtrUint8(), c.delivered[identity(box)], alike) {
		return false
	}
	c.delivered[identity(box)] = cells.ToBytes()
	return true
}
