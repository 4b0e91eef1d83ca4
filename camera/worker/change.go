package worker

import (
	"image"
	"maps"
	"slices"

	"gocv.io/x/gocv"

	"edged/camera/wire"
)

// changes has the grid of the last crop that was delivered for each box. Measuring against that, and not
// against the frame before, lets a slow drift add up.
type changes struct{ delivered map[wire.Box]grid }

func identity(box wire.Box) wire.Box {
	box.Always, box.SnapshotSide = false, 0
	return box
}

func (c *changes) keepOnly(boxes []wire.Box) {
	if c.delivered == nil {
		c.delivered = map[wire.Box]grid{}
	}
	maps.DeleteFunc(c.delivered, func(known wire.Box, _ grid) bool {
		return !slices.ContainsFunc(boxes, func(box wire.Box) bool { return identity(box) == known })
	})
}

// forget drops the references that crops have left, so that their boxes count as changed.
func (c *changes) forget(crops []wire.Crop) {
	maps.DeleteFunc(c.delivered, func(known wire.Box, _ grid) bool {
		return slices.ContainsFunc(crops, func(crop wire.Crop) bool { return crop.Box == known.ID })
	})
}

// wanted reports whether to deliver a crop of the box's part of a frame, and if so takes that as the new reference.
func (c *changes) wanted(box wire.Box, part gocv.Mat) bool {
	now := grid{size: gridSize(sizeOf(part))}
	cells := resize(part.Region(image.Rectangle{Max: sizeOf(part)}), now.size)
	defer cells.Close()
	now.cells = cells.ToBytes()
	if !box.Always && !now.differs(c.delivered[identity(box)]) {
		return false
	}
	c.delivered[identity(box)] = now
	return true
}
