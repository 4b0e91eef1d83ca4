package ffmpeg

// #include <libavcodec/avcodec.h>
// #include <libavformat/avformat.h>
import "C"

import "fmt"

// Decoder turns packets into frames. It may hold a few back: for their order, and one for each thread beyond the first.
type Decoder struct{ c *C.AVCodecContext }

// NewDecoder refuses frames of more than so many pixels. With zero threads, it takes one a core.
func (in *Input) NewDecoder(threads, maxPixels int) (*Decoder, error) {
	codec := C.avcodec_find_decoder(in.video.codecpar.codec_id)
	if codec == nil {
		return nil, fmt.Errorf("this system's FFmpeg cannot decode %s", in.Codec())
	}
	d := &Decoder{C.avcodec_alloc_context3(codec)}
	err := check(C.avcodec_parameters_to_context(d.c, in.video.codecpar))
	if err == nil {
		d.c.thread_count, d.c.max_pixels = C.int(threads), C.int64_t(maxPixels)
		err = check(C.avcodec_open2(d.c, codec, nil))
	}
	if err != nil {
		d.Close()
		return nil, fmt.Errorf("starting the decoder for %s: %w", in.Codec(), err)
	}
	return d, nil
}

// Send decodes a packet, whose frame will carry the tag. Every frame that is ready must have been received.
func (d *Decoder) Send(p Packet, tag int64) error {
	p.c.pts = C.int64_t(tag)
	return check(C.avcodec_send_packet(d.c, p.c))
}

// End lets the frames go that are held back.
func (d *Decoder) End() { C.avcodec_send_packet(d.c, nil) }

// Receive returns the next frame, or nil if none is ready. After End and the last frame, it returns io.EOF.
func (d *Decoder) Receive() (*Frame, error) {
	f := &Frame{C.av_frame_alloc()}
	status := C.avcodec_receive_frame(d.c, f.c)
	if status >= 0 {
		return f, nil
	}
	if f.Close(); status == -C.EAGAIN {
		return nil, nil
	}
	return nil, check(status)
}

// Reset forgets all frames. The next packet should be a key frame.
func (d *Decoder) Reset() { C.avcodec_flush_buffers(d.c) }

// Close leaves the frames that were received valid.
func (d *Decoder) Close() {
	context := d.c
	C.avcodec_free_context(&context)
}
