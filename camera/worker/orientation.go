package worker

import (
	"image"

	"gocv.io/x/gocv"
)

// orientation is EXIF's: what makes a stored picture upright. Other values than these need nothing.
type orientation int

const (
	mirror orientation = iota + 2
	turnHalf
	flip
	transpose
	turnClockwise
	transverse
	turnAnticlockwise
)

// turnBy takes degrees clockwise.
func turnBy(degrees int) orientation {
	return map[int]orientation{90: turnClockwise, 180: turnHalf, 270: turnAnticlockwise}[(degrees+360)%360]
}

func (o orientation) swapsSides() bool { return o >= transpose && o <= turnAnticlockwise }

func (o orientation) upright(stored image.Point) image.Point {
	if o.swapsSides() {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// apply takes over picture, and leaves its pixels as they are: a decoder may still need them.
func (o orientation) apply(picture gocv.Mat) gocv.Mat {
	const vertically, horizontally, both = 0, 1, -1
	if o.swapsSides() {
		picture = replace(picture, gocv.Transpose)
	}
	flipped := func(axis int) gocv.Mat {
		return replace(picture, func(old gocv.Mat, result *gocv.Mat) { gocv.Flip(old, result, axis) })
	}
	switch o {
	case mirror, turnClockwise:
		return flipped(horizontally)
	case turnHalf, transverse:
		return flipped(both)
	case flip, turnAnticlockwise:
		return flipped(vertically)
	default:
		return picture
	}
}
