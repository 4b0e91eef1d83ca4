package worker

import (
	"image"
	"image/color"
	"math"

	"gocv.io/x/gocv"

	"edged/camera/wire"
	"edged/models"
)

// cut is a box as it applies to one frame.
type cut struct {
	area wire.Area
	size image.Point
	fit  models.Fit
	// snapshotSide is zero if no snapshot is wanted.
	snapshotSide int
}

func cutFor(box wire.Box, photo bool) cut {
	c := cut{area: box.Area, size: image.Pt(box.Width, box.Height), fit: box.PhotoFit, snapshotSide: box.SnapshotSide}
	if !photo {
		c.fit.Crop = 0
	}
	return c
}

// place returns which part of a picture goes to which part of the crop. Neither is empty.
func (c cut) place(picture image.Point) (from, to image.Rectangle) {
	width, height := c.area.Width*float64(picture.X), c.area.Height*float64(picture.Y)
	centreX, centreY := c.area.Left*float64(picture.X)+width/2, c.area.Top*float64(picture.Y)+height/2
	cropWidth, cropHeight := float64(c.size.X), float64(c.size.Y)
	to = image.Rectangle{Max: c.size}
	switch {
	case c.fit.Pad:
		scale := min(cropWidth/width, cropHeight/height)
		to = centred(cropWidth/2, cropHeight/2, width*scale, height*scale, c.size)
	case c.fit.Crop > 0:
		scale := c.fit.Crop * min(width/cropWidth, height/cropHeight)
		width, height = cropWidth*scale, cropHeight*scale
	}
	return centred(centreX, centreY, width, height, picture), to
}

// centred rounds a rectangle to at least one pixel within bounds.
func centred(x, y, width, height float64, bounds image.Point) image.Rectangle {
	span := func(centre, length float64, limit int) (int, int) {
		start := min(max(int(math.Round(centre-length/2)), 0), limit-1)
		return start, min(max(int(math.Round(centre+length/2)), start+1), limit)
	}
	left, right := span(x, width, bounds.X)
	top, bottom := span(y, height, bounds.Y)
	return image.Rect(left, top, right, bottom)
}

// grid returns a coarse copy of what the crop shows.
func (c cut) grid(p *picture) grid {
	from, _ := c.place(p.size())
	g := grid{size: gridSize(from.Size())}
	cells := p.view(from, g.size)
	defer cells.Close()
	g.cells = cells.ToBytes()
	return g
}

// crop returns RGB bytes.
func (c cut) crop(p *picture) []byte {
	from, to := c.place(p.size())
	crop := p.view(from, to.Size())
	if to.Size() != c.size {
		crop = replace(crop, func(inner gocv.Mat, result *gocv.Mat) {
			gocv.CopyMakeBorder(inner, result, to.Min.Y, c.size.Y-to.Max.Y, to.Min.X, c.size.X-to.Max.X, gocv.BorderConstant, color.RGBA{})
		})
	}
	crop = convert(crop, gocv.ColorBGRToRGB)
	defer crop.Close()
	return crop.ToBytes()
}

func sizeOf(picture gocv.Mat) image.Point { return image.Pt(picture.Cols(), picture.Rows()) }

// halve takes over picture, and halves it for as long as it stays at least the size. That is the one case
// that OpenCV averages with SIMD, several times faster.
func halve(picture gocv.Mat, size image.Point) gocv.Mat {
	for half := sizeOf(picture).Div(2); half.X >= size.X && half.Y >= size.Y; half = half.Div(2) {
		picture = replace(picture, func(odd gocv.Mat, result *gocv.Mat) {
			even := odd.Region(image.Rectangle{Max: half.Mul(2)})
			defer even.Close()
			gocv.Resize(even, result, half, 0, 0, gocv.InterpolationArea)
		})
	}
	return picture
}

// resize takes over picture. It averages along each side that shrinks, so that fine patterns do not alias.
func resize(picture gocv.Mat, size image.Point) gocv.Mat {
	step := func(to image.Point, method gocv.InterpolationFlags) {
		picture = replace(picture, func(old gocv.Mat, result *gocv.Mat) { gocv.Resize(old, result, to, 0, 0, method) })
	}
	picture = halve(picture, size)
	// OpenCV stops averaging altogether if either side grows, so growing is a step of its own.
	shrunk := image.Pt(min(picture.Cols(), size.X), min(picture.Rows(), size.Y))
	step(shrunk, gocv.InterpolationArea)
	if shrunk != size {
		step(size, gocv.InterpolationCubic)
	}
	return picture
}

// preview returns the picture as a JPEG of at most the given width.
func preview(p *picture, width int) ([]byte, error) {
	size := p.size()
	width = min(width, size.X)
	return encode(p.view(image.Rectangle{Max: size}, image.Pt(width, max(1, size.Y*width/size.X))))
}

// snapshot returns the area as a JPEG in its own shape.
func (c cut) snapshot(p *picture) ([]byte, error) {
	from, _ := c.place(p.size())
	long := max(from.Dx(), from.Dy())
	size := from.Size().Mul(min(c.snapshotSide, long)).Div(long)
	return encode(p.view(from, image.Pt(max(size.X, 1), max(size.Y, 1))))
}

// encode takes over pixels.
func encode(pixels gocv.Mat) ([]byte, error) {
	defer pixels.Close()
	return gocv.IMEncodeWithParams(gocv.JPEGFileExt, pixels, []int{gocv.IMWriteJpegQuality, 80})
}
