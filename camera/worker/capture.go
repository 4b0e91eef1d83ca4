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

// keyFrameWait lies within the time that edged allows for opening.
const keyFrameWait = 12 * time.Second

// capture reads a device, a stream or a video through OpenCV. JPEG frames stay undecoded.
type capture struct {
	video  *gocv.VideoCapture
	ffmpeg bool
	jpeg   bool
	turn   orientation
	ended  error
	size   image.Point // of the first frame that FFmpeg decoded
}

func openDevice(path string) (source, error) {
	// OpenCV hides why an open fails.
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrPermission) {
		return nil, errors.New("permission denied; add this user to the group video")
	}
	if err != nil {
		return nil, err
	}
	device.Close()
	video, err := gocv.VideoCaptureFileWithAPI(path, gocv.VideoCaptureV4L2)
	if err != nil {
		video.Close()
		return nil, errors.New("not a V4L2 camera, or another program is using it")
	}
	c := &capture{video: video, jpeg: sendsJPEG(video), ended: errors.New("the camera stopped sending")}
	if c.jpeg {
		video.Set(gocv.VideoCaptureConvertRGB, 0)
	}
	return c, nil
}

func openStream(url string) (source, error) {
	// Lost UDP packets smear the picture. The frame rate is not needed, and measuring it delays the first frame.
	c, err := openFFmpeg(url, "rtsp_transport;tcp|allowed_media_types;video|fpsprobesize;0", errors.New("the stream ended"))
	if err != nil {
		return nil, errors.New("cannot open the stream")
	}
	// Until its first key frame, an H.265 stream decodes to grey. A few cameras never send one.
	for end := time.Now().Add(keyFrameWait); c.video.CodecString() == "hevc" && !hadKeyFrame() && time.Now().Before(end); {
		if _, err := c.next(false); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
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
	c := &capture{video: video, ffmpeg: true, jpeg: sendsJPEG(video), turn: containerTurn(video), ended: ended}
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

func (c *capture) next(wanted bool) (frame, error) {
	if !wanted && c.ffmpeg {
		// Grab spares the colour conversion. It hides failures, which FFmpeg's frame count shows.
		before := c.video.Get(gocv.VideoCapturePosFrames)
		if c.video.Grab(1); c.video.Get(gocv.VideoCapturePosFrames) == before {
			return frame{}, c.ended
		}
		c.size = cmp.Or(c.size, decodedSize())
		return frame{captured: time.Now()}, nil
	}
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
