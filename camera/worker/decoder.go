package worker

// #cgo LDFLAGS: -ldl
// #include "decoder.h"
import "C"

import "image"

// These tell of the one video that FFmpeg is decoding: see decoder.c.

func forgetDecoded() { C.edged_decoded = C.decoded_frames{} }

// decodedSize is zero until a frame has been decoded.
func decodedSize() image.Point {
	return image.Pt(int(C.edged_decoded.width), int(C.edged_decoded.height))
}

func hadKeyFrame() bool { return bool(C.edged_decoded.had_key_frame) }
