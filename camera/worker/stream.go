package worker

import (
	"errors"
	"math/bits"
	"regexp"
	"time"

	"edged/camera/wire"
)

const (
	// keyFrameWait lies within the time that edged allows for opening.
	keyFrameWait = 12 * time.Second
	// networkTransit is about what a camera takes to encode and send a frame. No timestamp shows it.
	networkTransit = 200 * time.Millisecond
	// catchUpTime is how long the decoder may work on a backlog before packets are dropped instead.
	catchUpTime = time.Second
	// A stream without timestamps counts as current for this long after its queue was last seen empty.
	emptyLasts = time.Second
)

var (
	errStreamEnded = errors.New("the stream ended")
	errGarbled     = errors.New("the stream is damaged")
	errBacklog     = errors.New("frames queue up: this device is too slow for so many pixels")
	errNoStamps    = errors.New("the stream has no timestamps")

	codecs = map[string]wire.Codec{"h264": wire.H264, "avc1": wire.H264, "hevc": wire.H265}

	// For other formats, such as MJPEG over HTTP, FFmpeg makes timestamps up.
	stampedFormat = regexp.MustCompile(`^(rtsp|mpegts|flv|mov|matroska)\b`)
)

// stream reads a network stream through FFmpeg, and lets only frames pass that are sound and current.
type stream struct {
	*capture
	codec    wire.Codec
	timeline timeline
	pauses   *pauses
	closed   chan struct{}
	// firstEmpty and lastEmpty are when a read had to wait for its packet. Before the first, the timeline
	// cannot know how much has queued up.
	firstEmpty, lastEmpty time.Time
	// lateSince is zero unless the newest packet was late.
	lateSince time.Time
	// damage has a bit for each of the latest frames.
	damage uint8
}

func openStream(url string) (source, error) {
	preferLowDelay()
	// Lost UDP packets smear the picture. The frame rate is not needed, and measuring it delays the first frame.
	c, err := openFFmpeg(url, "rtsp_transport;tcp|allowed_media_types;video|fpsprobesize;0", errStreamEnded)
	if err != nil {
		return nil, errors.New("cannot open the stream")
	}
	s := &stream{capture: c, codec: codecs[c.video.CodecString()], closed: make(chan struct{})}
	s.pauses = watchPauses(s.closed)
	// Until its first key frame, an H.265 stream decodes to grey. A few cameras never send one.
	for end := time.Now().Add(keyFrameWait); s.codec == wire.H265 && !hadKeyFrame() && time.Now().Before(end); {
		if _, err := s.next(false); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *stream) next(wanted bool) (frame, error) {
	began, waits := time.Now(), decodingProgress().waits
	f, err := s.capture.next(wanted)
	p := decodingProgress()
	// OpenCV reports a packet that does not decode as it does the end.
	undecodable := errors.Is(err, errStreamEnded) && !p.ended
	if err != nil && !undecodable {
		return frame{}, err
	}
	if s.jpeg {
		p.frame = p.packet
	}
	if p.waits > waits && s.pauses.lastEnded().Before(began) {
		if s.lastEmpty = p.packet.read; s.firstEmpty.IsZero() {
			s.firstEmpty = s.lastEmpty.Add(-time.Millisecond) // Allows for the conversion between clocks.
		}
	}
	if s.damage <<= 1; undecodable || p.damaged {
		s.damage |= 1
	}
	if !undecodable {
		f = s.date(f, p)
	}
	// Amid damage, a frame that decodes without complaint is still built on garbage.
	if s.damage&1 != 0 || bits.OnesCount8(s.damage) > 1 {
		return f.miss(errGarbled), nil
	}
	f.transit, f.codec = networkTransit, s.codec
	return f, nil
}

// date also sheds a backlog that the decoder does not get through.
func (s *stream) date(f frame, p progress) frame {
	late := s.firstEmpty.IsZero()
	switch {
	case !stampedFormat.MatchString(p.format):
		if f.captured, late = p.frame.read, p.packet.read.Sub(s.lastEmpty) > emptyLasts; late {
			f = f.miss(errBacklog)
		}
	case !p.frame.stamped:
		f = f.miss(errNoStamps)
	default:
		if f = s.timeline.mark(f, p.frame.stamp, p.frame.read); late || p.frame.read.Before(s.firstEmpty) {
			f = f.miss(errBacklog)
		}
		frozen := errors.Is(f.missed, errFrozen)
		late = late || !frozen && p.packet.stamped && s.timeline.lag(p.packet.stamp, p.packet.read) > maxLag
	}
	switch {
	case !late:
		s.lateSince = time.Time{}
	case s.lateSince.IsZero():
		s.lateSince = time.Now()
	case time.Since(s.lateSince) > catchUpTime:
		skipToKeyFrame()
	}
	return f
}

func (s *stream) close() {
	close(s.closed)
	s.capture.close()
}
