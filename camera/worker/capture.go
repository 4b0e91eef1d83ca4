package worker

import (
	"cmp"
	"errors"
	"image"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"gocv.io/x/gocv"
)

// OpenCV properties that GoCV does not name.
const (
	orientationMeta gocv.VideoCaptureProperties = 48
	orientationAuto gocv.VideoCaptureProperties = 49
)

// capture reads a device, a stream or a video through OpenCV. JPEG frames stay undecoded.
type capture struct {
	video *gocv.VideoCapture
	jpeg  bool
	turn  orientation
	ended error
	size  image.Point // of the first frame that FFmpeg decoded
}

func openVideo(path string) (source, error) {
	c, err := openFFmpeg(path, "protocol_whitelist;file", io.EOF)
	if err != nil {
		return nil, errNotVideo
	}
	return c, nil
}

var errNotVideo = errors.New("not a photo or video, or cut off")

func openFFmpeg(location, options string, ended error) (*capture, error) {
	// This GoCV has no other way to pass options.
	if err := os.Setenv("OPENCV_FFMPEG_CAPTURE_OPTIONS", options); err != nil {
		return nil, err
	}
	video, err := gocv.VideoCaptureFileWithAPI(location, gocv.VideoCaptureFFmpeg)
	if err != nil {
		video.Close()
		return nil, err
	}
	forgetDecoded()
	video.Set(orientationAuto, 0)
	c := &capture{video: video, jpeg: sendsJPEG(video), turn: containerTurn(video), ended: ended}
	if c.jpeg {
		video.Set(gocv.VideoCaptureFormat, -1)
	}
	return c, nil
}

func sendsJPEG(video *gocv.VideoCapture) bool {
	return slices.Contains([]string{"mjpg", "mjpe", "jpeg"}, strings.ToLower(video.CodecString()))
}

// containerTurn returns how a video, such as a phone's, asks to be turned.
func containerTurn(video *gocv.VideoCapture) orientation {
	clockwise := int(math.Round(video.Get(orientationMeta)))
	if strings.HasPrefix(gocv.OpenCVVersion(), "4.6.") {
		clockwise = -clockwise // This release alone counts the other way.
	}
	return turnBy(clockwise)
}

// next is for FFmpeg.
func (c *capture) next(wanted bool) (frame, error) {
	if !wanted {
		// Grab spares the colour conversion. It hides failures, which FFmpeg's frame count shows.
		before := c.video.Get(gocv.VideoCapturePosFrames)
		if c.video.Grab(1); c.video.Get(gocv.VideoCapturePosFrames) == before {
			return frame{}, c.ended
		}
		c.size = cmp.Or(c.size, decodedSize())
		return frame{captured: time.Now()}, nil
	}
	return c.read(true)
}

// read converts the next frame, and keeps it if it is wanted.
func (c *capture) read(wanted bool) (frame, error) {
	read := gocv.NewMat()
	if !c.video.Read(&read) || read.Empty() {
		read.Close()
		return frame{}, c.ended
	}
	if c.size = cmp.Or(c.size, decodedSize()); c.size != decodedSize() && sizeOf(read) != decodedSize() {
		read.Close()
		return frame{}, errors.New("the picture's size changes midway")
	}
	f := frame{captured: time.Now(), turn: c.turn}
	if wanted && !c.jpeg {
		f.pixels = &read
		return f, nil
	}
	if wanted {
		f.encoded = read.ToBytes()
	}
	read.Close()
	return f, nil
}

func (c *capture) close() { c.video.Close() }
