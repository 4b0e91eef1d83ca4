package worker

// #cgo pkg-config: libavformat libavcodec libavutil
// #cgo LDFLAGS: -ldl
// #include "decoder.h"
import "C"

import (
	"image"
	"time"

	"edged/camera/wire"
)

// decoded tells of the one video that FFmpeg is decoding: see decoder.c.
var decoded = &C.edged_decoded

func forgetDecoded() { *decoded = C.decoded_frames{} }

// preferLowDelay applies to the videos that are opened afterwards.
func preferLowDelay() { C.edged_low_delay = true }

// decodedSize is zero until a frame has been decoded.
func decodedSize() image.Point { return image.Pt(int(decoded.width), int(decoded.height)) }

func hadKeyFrame() bool { return bool(decoded.had_key_frame) }

// skipToKeyFrame has the next read drop packets, undecoded, up to a key frame.
func skipToKeyFrame() { decoded.skipping = true }

// packetTime is a packet's timestamp, if it has one, and when it was read.
type packetTime struct {
	stamped bool
	stamp   time.Duration
	read    time.Time
}

// progress is the state of the demuxer and the decoder.
type progress struct {
	format string
	// frame is of the packet that the newest frame came from, and packet of the newest.
	frame, packet  packetTime
	damaged, ended bool
	// waits counts the reads that found nothing queued.
	waits int
}

func decodingProgress() progress {
	convert := func(t C.packet_time) packetTime {
		return packetTime{stamped: bool(t.stamped), stamp: time.Duration(t.stamp), read: wire.Instant(t.read).Time()}
	}
	return progress{
		format: C.GoString(decoded.format), frame: convert(decoded.frame), packet: convert(decoded.packet),
		damaged: bool(decoded.damaged), ended: bool(decoded.ended), waits: int(decoded.waits),
	}
}
