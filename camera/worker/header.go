package worker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"

	"github.com/bep/imagemeta"
	"golang.org/x/image/bmp"
)

// Limits on one picture, above the 200 megapixels of the largest phone cameras.
const (
	maxPhotoBytes = 256 << 20
	maxPixels     = 250_000_000
	maxSide       = 1 << 16
)

var (
	errNotPhoto   = errors.New("not a JPEG, PNG, WebP, TIFF or BMP photo")
	errDamaged    = errors.New("the picture is cut off or damaged")
	errUnreadable = errors.New("the picture is cut off, damaged or of a rare kind, such as animated WebP: save it as JPEG or PNG")
)

// header is what can be known of a picture without decoding it.
type header struct {
	size image.Point // as stored
	turn orientation
	jpeg bool
}

const (
	signatureLength = 12
	formatBMP       = imagemeta.ImageFormat(-1)
)

func formatOf(data []byte) (format imagemeta.ImageFormat, known bool) {
	has := func(at int, signature string) bool {
		return len(data) >= signatureLength && bytes.HasPrefix(data[at:], []byte(signature))
	}
	switch {
	case has(0, "\xff\xd8\xff"):
		return imagemeta.JPEG, true
	case has(0, "\x89PNG"):
		return imagemeta.PNG, true
	case has(0, "RIFF") && has(8, "WEBP"):
		return imagemeta.WebP, true
	case has(0, "II*\x00"), has(0, "MM\x00*"):
		return imagemeta.TIFF, true
	case has(0, "BM"):
		return formatBMP, true
	}
	return 0, false
}

func readHeader(data []byte) (header, error) {
	format, known := formatOf(data)
	if !known {
		return header{}, errNotPhoto
	}
	h := header{jpeg: format == imagemeta.JPEG}
	if h.jpeg && !jpegIsWhole(data) {
		return header{}, errDamaged
	}
	h.size = storedSize(bytes.NewReader(data), format)
	if h.size.X < 1 || h.size.Y < 1 {
		return header{}, errUnreadable
	}
	if max(h.size.X, h.size.Y) > maxSide || h.size.X*h.size.Y > maxPixels {
		return header{}, fmt.Errorf("the picture has %dx%d pixels, over the limit of %d million, or %d a side",
			h.size.X, h.size.Y, maxPixels/1_000_000, maxSide)
	}
	// OpenCV's TIFF reader turns the picture whatever it is told.
	if format != formatBMP && format != imagemeta.TIFF {
		h.turn = exifOrientation(bytes.NewReader(data), format)
	}
	return h, nil
}

// storedSize is zero if the header is unreadable.
func storedSize(r io.ReadSeeker, format imagemeta.ImageFormat) image.Point {
	if format == formatBMP {
		config, _ := bmp.DecodeConfig(r)
		return image.Pt(config.Width, config.Height)
	}
	found, _ := imagemeta.Decode(imagemeta.Options{R: r, ImageFormat: format, Sources: imagemeta.CONFIG})
	return image.Pt(found.ImageConfig.Width, found.ImageConfig.Height)
}

// exifOrientation is zero if the EXIF data is absent or broken, which viewers also show unturned.
func exifOrientation(r io.ReadSeeker, format imagemeta.ImageFormat) (turn orientation) {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: r, ImageFormat: format, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == "Orientation" && tag.Namespace == "IFD0" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			value, _ := tag.Value.(uint16)
			turn = orientation(value)
			return imagemeta.ErrStopWalking
		},
	})
	return turn
}

// jpegIsWhole looks for the end marker after the first scan begins (ITU T.81, B.2). OpenCV would fill
// the rest of a cut-off picture with whatever is in memory, and report success.
func jpegIsWhole(data []byte) bool {
	const startOfScan, fill = 0xda, 0xff
	for at := 2; at+4 <= len(data); {
		switch marker := data[at+1]; {
		case data[at] != fill || marker == fill || marker == 0:
			at++ // Decoders pass over stray bytes between segments.
		case marker == startOfScan:
			return bytes.Contains(data[at:], []byte("\xff\xd9"))
		default:
			at += 2 + int(binary.BigEndian.Uint16(data[at+2:]))
		}
	}
	return false
}
