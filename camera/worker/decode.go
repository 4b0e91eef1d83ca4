package worker

import (
	"bytes"
	"image"
	"image/draw"
	"image/png"
	"math"

	"gocv.io/x/gocv"
)

// replace closes old, and returns what change made of it.
func replace(old gocv.Mat, change func(old gocv.Mat, result *gocv.Mat)) gocv.Mat {
	defer old.Close()
	result := gocv.NewMat()
	change(old, &result)
	return result
}

// decode uses up the frame. It returns its picture, upright and then rotated, no larger than the cuts and the preview need.
func (f frame) decode(rotate orientation, cuts []cut, previewWidth int) (*picture, error) {
	if f.pixels != nil {
		return f.pixels.turn(f.turn).turn(rotate), nil
	}
	h, err := readHeader(f.encoded)
	if err != nil {
		return nil, err
	}
	if f.turn != 0 {
		h.turn = f.turn
	}
	flags, shrink := gocv.IMReadUnchanged, 1
	if h.jpeg {
		shrink = jpegShrink(rotate.upright(h.turn.upright(h.size)), cuts, previewWidth)
		flags = shrinkFlags[shrink] | gocv.IMReadIgnoreOrientation
	}
	pixels, err := decodePhoto(f.encoded, flags)
	if err != nil {
		return nil, err
	}
	if pixels.Empty() {
		pixels.Close()
		return nil, errUnreadable
	}
	if shrink > 1 {
		// A last row or column that stands for fewer pixels than the others would weigh too much.
		rounded := pixels
		defer rounded.Close()
		pixels = rounded.Region(image.Rectangle{Max: h.size.Div(shrink)}.Intersect(image.Rectangle{Max: sizeOf(rounded)}))
	}
	return bgrPicture(toBGR(pixels)).turn(h.turn).turn(rotate), nil
}

// decodePhoto leaves to Go the one kind of PNG whose transparency OpenCV drops: grey, with one level marked clear.
func decodePhoto(data []byte, flags gocv.IMReadFlag) (gocv.Mat, error) {
	const colourTypeAt, grey = 25, 0
	isGreyPNG := bytes.HasPrefix(data, []byte("\x89PNG")) && len(data) > colourTypeAt && data[colourTypeAt] == grey
	if !isGreyPNG || !bytes.Contains(data, []byte("\x00\x00\x00\x02tRNS")) {
		return gocv.IMDecode(data, flags)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return gocv.Mat{}, errDamaged
	}
	result := gocv.NewMatWithSize(picture.Bounds().Dy(), picture.Bounds().Dx(), gocv.MatTypeCV8UC4)
	pixels := &image.NRGBA{Pix: result.DataPtrUint8(), Stride: result.Step(), Rect: picture.Bounds()}
	draw.Draw(pixels, pixels.Rect, picture, image.Point{}, draw.Src)
	return result, nil
}

// shrinkFlags have libjpeg shrink a picture while it decodes, which spares most of the work.
var shrinkFlags = map[int]gocv.IMReadFlag{1: gocv.IMReadColor, 2: gocv.IMReadReducedColor2, 4: gocv.IMReadReducedColor4, 8: gocv.IMReadReducedColor8}

// jpegShrink returns the largest divisor of the size at which no cut needs enlarging.
func jpegShrink(size image.Point, cuts []cut, previewWidth int) int {
	spare := size.X / max(previewWidth, 1)
	for _, c := range cuts {
		from, to := c.place(size)
		spare = min(spare, from.Dx()/to.Dx(), from.Dy()/to.Dy())
		if c.snapshotSide > 0 {
			spare = min(spare, max(from.Dx(), from.Dy())/c.snapshotSide)
		}
	}
	shrink := 8
	for shrink > max(spare, 1) {
		shrink /= 2
	}
	return shrink
}

// toBGR takes over a picture of any depth and channels.
func toBGR(picture gocv.Mat) gocv.Mat {
	const depthMask = 7
	if depth := picture.Type() & depthMask; depth != gocv.MatTypeCV8U {
		white := map[gocv.MatType]float32{gocv.MatTypeCV16U: math.MaxUint16, gocv.MatTypeCV16S: math.MaxInt16}[depth]
		picture = replace(picture, func(deep gocv.Mat, result *gocv.Mat) {
			deep.ConvertToWithParams(result, gocv.MatTypeCV8U, math.MaxUint8/max(white, 1), 0)
		})
	}
	switch picture.Channels() {
	case 1:
		return convert(picture, gocv.ColorGrayToBGR)
	case 4:
		layOverWhite(picture.DataPtrUint8())
		return convert(picture, gocv.ColorBGRAToBGR)
	}
	return picture
}

func convert(picture gocv.Mat, code gocv.ColorConversionCode) gocv.Mat {
	return replace(picture, func(old gocv.Mat, result *gocv.Mat) { gocv.CvtColor(old, result, code) })
}

// layOverWhite shows transparent parts as a page would. The colours stored under them are arbitrary.
func layOverWhite(bgra []byte) {
	const opaque = math.MaxUint8
	for i := 0; i+3 < len(bgra); i += 4 {
		if alpha := int(bgra[i+3]); alpha != opaque {
			for j := i; j < i+3; j++ {
				bgra[j] = byte((int(bgra[j])*alpha + opaque*(opaque-alpha) + opaque/2) / opaque)
			}
		}
	}
}
