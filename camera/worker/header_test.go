package worker

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
)

func TestAJPEGIsDecodedNoLargerThanNeeded(t *testing.T) {
	size := image.Pt(224, 224)
	whole, half := cut{area: wire.Whole, size: size}, cut{area: wire.Area{Width: 0.5, Height: 0.5}, size: size}
	fullHD := image.Pt(1920, 1080)
	assert.Equal(t, 8, jpegShrink(image.Pt(4000, 3000), []cut{whole}, 0))
	assert.Equal(t, 4, jpegShrink(fullHD, []cut{whole}, 0))
	assert.Equal(t, 2, jpegShrink(fullHD, []cut{whole, half}, 0))
	assert.Equal(t, 2, jpegShrink(fullHD, []cut{whole}, 640))
	assert.Equal(t, 1, jpegShrink(image.Pt(640, 360), []cut{whole}, 0))
}

func FuzzReadHeader(f *testing.F) {
	var asJPEG, asPNG bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 8, 8))
	require.NoError(f, jpeg.Encode(&asJPEG, picture, nil))
	require.NoError(f, png.Encode(&asPNG, picture))
	f.Add(asJPEG.Bytes())
	f.Add(asPNG.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := readHeader(data); err == nil {
			require.Positive(t, min(h.size.X, h.size.Y))
			require.LessOrEqual(t, h.size.X*h.size.Y, maxPixels)
		}
	})
}
