package ffmpeg

/*
#include <libavutil/frame.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

static int to_bgr(const AVFrame *frame, int full_range, uint8_t *bgr) {
  int width = frame->width, height = frame->height, stride = 3 * width;
  struct SwsContext *converter = sws_getContext(width, height, frame->format, width, height, AV_PIX_FMT_BGR24, SWS_BICUBIC, NULL, NULL, NULL);
  if (!converter) return AVERROR(ENOSYS);
  const int *matrix = sws_getCoefficients(frame->colorspace);
  sws_setColorspaceDetails(converter, matrix, full_range, matrix, 1, 0, 1 << 16, 1 << 16);
  int status = sws_scale(converter, (const uint8_t *const *)frame->data, frame->linesize, 0, height, (uint8_t *[4]){bgr}, (int[4]){stride});
  sws_freeContext(converter);
  return status;
}
*/
import "C"

import (
	"image"
	"strings"
	"unsafe"
)

// Frame is a decoded picture. Its pixels are shared with the decoder, and must not be changed.
type Frame struct{ c *C.AVFrame }

// Tag is the one that its packet was sent with.
func (f *Frame) Tag() int64 { return int64(f.c.pts) }

// Size is in pixels.
func (f *Frame) Size() image.Point { return image.Pt(int(f.c.width), int(f.c.height)) }

// Damaged reports that the decoder had to make up a part of it.
func (f *Frame) Damaged() bool { return f.c.decode_error_flags != 0 }

// Intra reports that it was decoded without any other frame.
func (f *Frame) Intra() bool { return f.c.pict_type == C.AV_PICTURE_TYPE_I }

// Plane has a byte for each of its pixels, in rows that are Stride apart.
type Plane struct {
	Bytes  []byte
	Size   image.Point
	Stride int
}

func (f *Frame) format() (*C.AVPixFmtDescriptor, string) {
	described := C.av_pix_fmt_desc_get(C.enum_AVPixelFormat(f.c.format))
	return described, C.GoString(described.name)
}

// Planes returns Y, U and V, or nil if the frame has another form.
func (f *Frame) Planes() (planes []Plane) {
	described, name := f.format()
	if !strings.HasPrefix(name, "yuv") || !strings.HasSuffix(name, "p") || f.c.linesize[0] < 0 {
		return nil
	}
	size := f.Size()
	for i := range 3 {
		stride := int(f.c.linesize[i])
		planes = append(planes, Plane{unsafe.Slice((*byte)(f.c.data[i]), stride*size.Y), size, stride})
		size = image.Pt(-(-f.Size().X >> described.log2_chroma_w), -(-f.Size().Y >> described.log2_chroma_h))
	}
	return planes
}

func (f *Frame) hasFullRange() bool {
	_, name := f.format()
	return f.c.color_range == C.AVCOL_RANGE_JPEG || strings.HasPrefix(name, "yuvj") || strings.HasPrefix(name, "gray")
}

// Colours returns the matrix for the frame's own colour space and range.
func (f *Frame) Colours() [3][4]float64 { return Colours(int(f.c.colorspace), f.hasFullRange()) }

// Colours returns the weights of Y, U and V, and an offset, for each of blue, green and red. The colour space is
// numbered as in ITU-T H.273. An unknown one is BT.601.
func Colours(space int, fullRange bool) (matrix [3][4]float64) {
	// These are for the limited range, in which Y has 219 steps from 16, and U and V have 224 around 128.
	weights := unsafe.Slice(C.sws_getCoefficients(C.int(space)), 4)
	black, luma, chroma := 16.0, 255.0/219, 1.0/(1<<16)
	if fullRange {
		black, luma, chroma = 0, 1, chroma*224/255
	}
	for i, row := range [3][2]C.int{{weights[1], 0}, {-weights[2], -weights[3]}, {0, weights[0]}} {
		u, v := chroma*float64(row[0]), chroma*float64(row[1])
		matrix[i] = [4]float64{luma, u, v, -luma*black - 128*(u+v)}
	}
	return matrix
}

// ToBGR converts a frame of any form. bgr needs a row to spare, since FFmpeg's SIMD writes past the last pixel.
func (f *Frame) ToBGR(bgr []byte) error {
	fullRange := C.int(0)
	if f.hasFullRange() {
		fullRange = 1
	}
	return check(C.to_bgr(f.c, fullRange, (*C.uint8_t)(&bgr[0])))
}

// Close gives the pixels back.
func (f *Frame) Close() {
	frame := f.c
	C.av_frame_free(&frame)
}
