package worker

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"edged/camera/wire"
	"edged/camera/worker/ffmpeg"
)

const (
	// keyFrameWait lies within the time that edged allows for opening.
	keyFrameWait = 12 * time.Second
	// networkTransit is about what a camera takes to encode and send a frame. No timestamp shows it.
	networkTransit = 200 * time.Millisecond
	// A stream without timestamps counts as current for this long after its queue was last seen empty.
	emptyLasts = time.Second
	// mostReordering is how far a B-frame's timestamp may lie behind that of the packet before it.
	mostReordering = time.Second
)

var (
	errBacklog  = errors.New("frames queue up: this device is too slow for so many pixels")
	errNoStamps = errors.New("the stream has no timestamps")

	codecs = map[string]wire.Codec{"h264": wire.H264, "hevc": wire.H265}

	// For other formats, such as MJPEG over HTTP, FFmpeg makes timestamps up.
	stampedFormat = regexp.MustCompile(`^(rtsp|mpegts|flv|mov|matroska)\b`)
)

// stream reads a network stream through FFmpeg, and lets only frames pass that are sound and current.
type stream struct {
	demuxer
	codec    wire.Codec
	stamped  bool
	reel     reel
	timeline timeline
	pauses   *pauses
	closed   chan struct{}
	// lastEmpty is when a read last had to wait for its packet. Before the first time, the timeline cannot know
	// how much has queued up.
	lastEmpty time.Time
}

func openStream(url string, watcher viewer) (source, error) {
	// Lost UDP packets smear the picture. The frame rate is not needed, and measuring it delays the first frame.
	input, err := ffmpeg.Open(url, "rtsp_transport=tcp:allowed_media_types=video:fpsprobesize=0")
	if err != nil {
		return nil, fmt.Errorf("cannot open the stream: %w", err)
	}
	d, err := newDemuxer(input, true)
	if err != nil {
		return nil, err
	}
	s := &stream{demuxer: d, codec: codecs[input.Codec()], stamped: stampedFormat.MatchString(input.Format()), closed: make(chan struct{})}
	s.pauses, s.reel = watchPauses(s.closed), reel{decoder: d.decoder, turn: d.turn, viewer: watcher}
	// Until its first key frame, H.264 decodes to nothing and H.265 to grey. A few cameras never send one.
	for end := time.Now().Add(keyFrameWait); d.decoder != nil && s.reel.key.IsZero() && time.Now().Before(end); {
		if _, err := s.next(false); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *stream) next(wanted bool) (frame, error) {
	began := time.Now()
	packet, err := s.input.Read()
	if err != nil {
		return frame{}, errors.New("the stream ended")
	}
	if packet.Awaited && s.pauses.lastEnded().Before(began) {
		s.lastEmpty = packet.Arrived
	}
	f := frame{turn: s.turn}
	f.captured, f.missed = s.date(packet)
	if s.decoder != nil {
		f = s.reel.add(packet, f, wanted)
	} else {
		if wanted && f.missed == nil {
			f.encoded = packet.Bytes()
		}
		packet.Close()
	}
	f.transit, f.codec = networkTransit, s.codec
	return f, nil
}

// date returns when a packet's frame was captured, and why it is not to be used.
func (s *stream) date(packet ffmpeg.Packet) (captured time.Time, missed error) {
	switch behind := s.timeline.stamp - packet.Stamp; {
	case !s.stamped && packet.Arrived.Sub(s.lastEmpty) > emptyLasts:
		return packet.Arrived, errBacklog
	case !s.stamped:
		return packet.Arrived, nil
	case !packet.Stamped:
		return packet.Arrived, errNoStamps
	case behind > 0 && behind < mostReordering:
		captured, missed = s.timeline.dateEarlier(behind, packet.Arrived)
	default:
		captured, missed = s.timeline.date(packet.Stamp, packet.Arrived)
	}
	if s.lastEmpty.IsZero() {
		missed = errBacklog
	}
	return captured, missed
}

func (s *stream) close() {
	close(s.closed)
	s.reel.close()
	s.demuxer.close()
}
