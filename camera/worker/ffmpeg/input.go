// Package ffmpeg is a thin binding to FFmpeg 4.4 and later. OpenCV's own use of it decodes every packet as it
// is read, converts whole frames, and hides timestamps, key frames and damage.
package ffmpeg

/*
#cgo pkg-config: libavformat libavcodec libavutil libswscale
#cgo LDFLAGS: -lm
#define _GNU_SOURCE
#include <libavcodec/version.h>
#include <libavformat/avformat.h>
#include <libavutil/display.h>
#include <sys/resource.h>

// read_packet counts how often its thread slept, which leaves out the times that it had to give way to another.
static int read_packet(AVFormatContext *input, AVPacket *packet, long *sleeps) {
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  int status = av_read_frame(input, packet);
  getrusage(RUSAGE_THREAD, &after);
  *sleeps = after.ru_nvcsw - before.ru_nvcsw;
  return status;
}

static double anticlockwise_degrees(const AVStream *stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 29, 100)
  const AVCodecParameters *codec = stream->codecpar;
  const AVPacketSideData *found = av_packet_side_data_get(codec->coded_side_data, codec->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  const uint8_t *matrix = found ? found->data : NULL;
#else
  const uint8_t *matrix = av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
  return matrix ? av_display_rotation_get((const int32_t *)matrix) : 0;
}
*/
import "C"

import (
	"errors"
	"io"
	"math"
	"time"
	"unsafe"
)

// shortestWait tells a wait for data from a brief sleep on a lock.
const shortestWait = 2 * time.Millisecond

// check turns a status into an error, and FFmpeg's end of file into io.EOF.
func check(status C.int) error {
	switch {
	case status >= 0:
		return nil
	case status == C.AVERROR_EOF:
		return io.EOF
	}
	var text [C.AV_ERROR_MAX_STRING_SIZE]C.char
	C.av_strerror(status, &text[0], C.size_t(len(text)))
	return errors.New(C.GoString(&text[0]))
}

// Input is the first video of a file or a network stream.
type Input struct {
	context *C.AVFormatContext
	video   *C.AVStream
}

// Open takes FFmpeg's options as name=value, joined by colons.
func Open(location, options string) (*Input, error) {
	C.av_log_set_level(C.AV_LOG_ERROR)
	texts := [...]*C.char{C.CString(location), C.CString(options), C.CString("="), C.CString(":")}
	for _, text := range texts {
		defer C.free(unsafe.Pointer(text))
	}
	var settings *C.AVDictionary
	defer C.av_dict_free(&settings)
	var context *C.AVFormatContext
	err := check(C.av_dict_parse_string(&settings, texts[1], texts[2], texts[3], 0))
	if err == nil {
		err = check(C.avformat_open_input(&context, texts[0], nil, &settings))
	}
	if err != nil {
		return nil, err
	}
	in := &Input{context: context}
	if err := in.findVideo(); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) findVideo() error {
	if err := check(C.avformat_find_stream_info(in.context, nil)); err != nil {
		return err
	}
	for _, stream := range unsafe.Slice(in.context.streams, in.context.nb_streams) {
		if stream.codecpar.codec_type == C.AVMEDIA_TYPE_VIDEO {
			in.video = stream
			return nil
		}
	}
	return errors.New("there is no video in it")
}

// Format is the demuxer's name, such as rtsp.
func (in *Input) Format() string { return C.GoString(in.context.iformat.name) }

// Codec is its name, such as h264, hevc or mjpeg.
func (in *Input) Codec() string { return C.GoString(C.avcodec_get_name(in.video.codecpar.codec_id)) }

// Pixels is how many a frame has, or zero if that is not known yet.
func (in *Input) Pixels() int { return int(in.video.codecpar.width) * int(in.video.codecpar.height) }

// Rate is in frames a second. It is not a positive number if it is unknown.
func (in *Input) Rate() float64 {
	if rate := float64(C.av_q2d(in.video.avg_frame_rate)); rate > 0 {
		return rate
	}
	return float64(C.av_q2d(C.av_guess_frame_rate(in.context, in.video, nil)))
}

// Clockwise is by how many degrees the video, such as a phone's, asks to be turned.
func (in *Input) Clockwise() int { return -int(math.Round(float64(C.anticlockwise_degrees(in.video)))) }

// Read blocks for the video's next packet.
func (in *Input) Read() (Packet, error) {
	p := Packet{c: C.av_packet_alloc()}
	for ; ; C.av_packet_unref(p.c) {
		var sleeps C.long
		began := time.Now()
		if err := check(C.read_packet(in.context, p.c, &sleeps)); err != nil {
			p.Close()
			return Packet{}, err
		}
		p.Arrived = time.Now()
		p.Awaited = p.Awaited || sleeps > 0 && p.Arrived.Sub(began) > shortestWait
		if p.c.stream_index == in.video.index {
			break
		}
	}
	p.Key, p.Stamped = p.c.flags&C.AV_PKT_FLAG_KEY != 0, p.c.pts != math.MinInt64
	p.Stamp = time.Duration(C.av_rescale_q(p.c.pts, in.video.time_base, C.AVRational{1, C.int(time.Second)}))
	return p, nil
}

// Close ends the connection.
func (in *Input) Close() {
	context := in.context
	C.avformat_close_input(&context)
}

// Packet is one encoded frame.
type Packet struct {
	// Stamp is by the stream's own clock, if it is Stamped.
	Stamp        time.Duration
	Stamped, Key bool
	Arrived      time.Time
	// Awaited says that nothing was queued when the read began.
	Awaited bool

	c *C.AVPacket
}

// Bytes returns a copy of the content.
func (p Packet) Bytes() []byte { return C.GoBytes(unsafe.Pointer(p.c.data), p.c.size) }

// Close frees the content.
func (p Packet) Close() { C.av_packet_free(&p.c) }
