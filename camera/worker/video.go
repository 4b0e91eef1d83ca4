package worker

import (
	"errors"
	"fmt"
	"io"
	"time"

	"edged/camera/worker/ffmpeg"
)

var errNotVideo = errors.New("not a photo or video, or cut off")

// demuxer is an open file or stream. JPEG frames have no decoder, since they are decoded no larger than needed.
type demuxer struct {
	input   *ffmpeg.Input
	decoder *ffmpeg.Decoder
	turn    orientation
}

// newDemuxer takes over the input.
func newDemuxer(input *ffmpeg.Input, live bool) (d demuxer, err error) {
	d = demuxer{input: input, turn: turnBy(input.Clockwise())}
	if input.Codec() == "mjpeg" {
		return d, nil
	}
	// Each thread beyond the first holds a frame back.
	const onePerCore, fullHD = 0, 1920 * 1088
	threads := onePerCore
	if live {
		threads = min(1+(input.Pixels()-1)/fullHD, 2)
	}
	if d.decoder, err = input.NewDecoder(threads, maxPixels); err != nil {
		input.Close()
	}
	return d, err
}

func (d demuxer) close() {
	if d.decoder != nil {
		d.decoder.Close()
	}
	d.input.Close()
}

// video reads every frame of a file.
type video struct{ demuxer }

func openVideo(path string, live bool) (*video, error) {
	input, err := ffmpeg.Open(path, "protocol_whitelist=file")
	if err != nil {
		return nil, errNotVideo
	}
	d, err := newDemuxer(input, live)
	return &video{d}, err
}

func (v *video) next(wanted bool) (f frame, err error) {
	if v.decoder == nil {
		f.encoded, err = v.nextJPEG(wanted)
	} else {
		f.pixels, err = v.nextPicture(wanted)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the video is cut off or damaged: %w", err)
	}
	f.captured, f.turn = time.Now(), v.turn
	return f, err
}

func (v *video) nextJPEG(wanted bool) (encoded []byte, err error) {
	packet, err := v.input.Read()
	if err != nil {
		return nil, err
	}
	defer packet.Close()
	if wanted {
		encoded = packet.Bytes()
	}
	return encoded, nil
}

// nextPicture passes over packets that do not decode, as a player does: a recording may begin between key frames.
func (v *video) nextPicture(wanted bool) (*picture, error) {
	for {
		decoded, err := v.decoder.Receive()
		switch {
		case decoded != nil && wanted:
			return videoPicture(decoded)
		case decoded != nil:
			decoded.Close()
			return nil, nil
		case errors.Is(err, io.EOF):
			return nil, err
		case err != nil:
			continue
		}
		packet, err := v.input.Read()
		switch {
		case errors.Is(err, io.EOF):
			v.decoder.End()
		case err != nil:
			return nil, err
		default:
			_ = v.decoder.Send(packet, 0)
			packet.Close()
		}
	}
}
