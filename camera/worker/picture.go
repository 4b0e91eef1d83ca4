package worker

import (
	"image"

	"gocv.io/x/gocv"

	"edged/camera/worker/ffmpeg"
)

// picture is a frame's pixels: one plane of BGR or BGRx, or a video's Y, U and V, of which only what is looked at is converted.
type picture struct {
	planes []gocv.Mat
	// colours makes BGR of Y, U and V. decoded, if set, owns their pixels.
	colours [3][4]float64
	decoded *ffmpeg.Frame
}

// bgrPicture takes over its pixels.
func bgrPicture(pixels gocv.Mat) *picture { return &picture{planes: []gocv.Mat{pixels}} }

// videoPicture takes over the frame.
func videoPicture(decoded *ffmpeg.Frame) (*picture, error) {
	planes, size := decoded.Planes(), decoded.Size()
	if planes == nil {
		defer decoded.Close()
		const spareRows = 64 // Enough for a frame that is one pixel wide.
		padded := gocv.NewMatWithSize(size.Y+spareRows, size.X, gocv.MatTypeCV8UC3)
		defer padded.Close()
		if err := decoded.ToBGR(padded.DataPtrUint8()); err != nil {
			return nil, err
		}
		return bgrPicture(padded.Region(image.Rectangle{Max: size})), nil
	}
	p := &picture{colours: decoded.Colours(), decoded: decoded}
	for _, plane := range planes {
		padded, _ := gocv.NewMatFromBytes(plane.Size.Y, plane.Stride, gocv.MatTypeCV8U, plane.Bytes) // It refuses only no bytes.
		p.planes = append(p.planes, padded.Region(image.Rectangle{Max: plane.Size}))
		padded.Close()
	}
	return p, nil
}

func (p *picture) size() image.Point { return sizeOf(p.planes[0]) }

// shared returns the same pixels, to be closed before p is.
func (p *picture) shared() *picture {
	twin := &picture{colours: p.colours}
	for _, plane := range p.planes {
		twin.planes = append(twin.planes, plane.Region(image.Rectangle{Max: sizeOf(plane)}))
	}
	return twin
}

// turn returns the picture itself.
func (p *picture) turn(o orientation) *picture {
	for i := range p.planes {
		p.planes[i] = o.apply(p.planes[i])
	}
	return p
}

// view returns an area at the given size, as BGR.
func (p *picture) view(area image.Rectangle, size image.Point) gocv.Mat {
	whole, parts := p.size(), make([]gocv.Mat, len(p.planes))
	for i, plane := range p.planes {
		parts[i] = resize(plane.Region(scaled(area, whole, sizeOf(plane))), size)
	}
	if len(parts) == 1 {
		return withoutPadding(parts[0])
	}
	yuv, colours := gocv.NewMat(), gocv.NewMatWithSize(3, 4, gocv.MatTypeCV64F)
	defer colours.Close()
	gocv.Merge(parts, &yuv)
	for _, part := range parts {
		part.Close()
	}
	for i, row := range p.colours {
		for j, weight := range row {
			colours.SetDoubleAt(i, j, weight)
		}
	}
	return replace(yuv, func(yuv gocv.Mat, bgr *gocv.Mat) { gocv.Transform(yuv, bgr, colours) })
}

func withoutPadding(pixels gocv.Mat) gocv.Mat {
	if pixels.Channels() == 4 {
		return convert(pixels, gocv.ColorBGRAToBGR)
	}
	return pixels
}

// scaled returns the pixels of a smaller plane that cover an area.
func scaled(area image.Rectangle, from, to image.Point) image.Rectangle {
	end := area.Max.Sub(image.Pt(1, 1))
	return image.Rect(area.Min.X*to.X/from.X, area.Min.Y*to.Y/from.Y, end.X*to.X/from.X+1, end.Y*to.Y/from.Y+1)
}

func (p *picture) close() {
	for _, plane := range p.planes {
		plane.Close()
	}
	if p.decoded != nil {
		p.decoded.Close()
	}
}
