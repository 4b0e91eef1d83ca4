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

// apply takes over picture.
func (o orientation) apply(picture gocv.Mat) gocv.Mat {
	const vertically, horizontally, both = 0, 1, -1
	if o.swapsSides() {
		picture = replace(picture, gocv.Transpose)
	}
	switch o {
	case mirror, turnClockwise:
		gocv.Flip(picture, &picture, horizontally)
	case turnHalf, transverse:
		gocv.Flip(picture, &picture, both)
	case flip, turnAnticlockwise:
		gocv.Flip(picture, &picture, vertically)
	default:
	}
	return picture
}
