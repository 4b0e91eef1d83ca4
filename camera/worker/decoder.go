package worker

// #cgo LDFLAGS: -ldl
// #include "decoder.h"
import "C"

import "image"

// decoded tells of the one video that FFmpeg is decoding: see decoder.c.
var decoded = &C.edged_decoded

func forgetDecoded() { *decoded = C.decoded_frames{} }

// decodedSize is zero until a frame has been decoded.
func decodedSize() image.Point { return image.Pt(int(decoded.width), int(decoded.height)) }

func hadKeyFrame() bool { return bool(decoded.had_key_frame) }
