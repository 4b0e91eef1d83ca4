package worker

import (
	"errors"
	"fmt"
	"image"
	"math"
	"os"
	"slices"
	"time"

	"gocv.io/x/gocv"

	"edged/camera/wire"
)

// Above this many pixels, raw frames take most of a USB 2 bus and cameras lower their rate, or refuse.
const mostRawPixels = 640 * 480

// device reads a V4L2 camera.
type device struct {
	video *gocv.VideoCapture
	// jpeg frames stay undecoded.
	jpeg     bool
	timeline timeline
}

func openDevice(described wire.Source) (source, error) {
	// OpenCV hides why an open fails.
	file, err := os.OpenFile(described.Location, os.O_RDWR, 0)
	if errors.Is(err, os.ErrPermission) {
		return nil, errors.New("permission denied; add this user to the group video")
	}
	if err != nil {
		return nil, err
	}
	file.Close()
	video, err := gocv.VideoCaptureFileWithAPI(described.Location, gocv.VideoCaptureV4L2)
	if err != nil {
		video.Close()
		return nil, errors.New("not a V4L2 camera, or another program is using it")
	}
	if err := configure(video, described); err != nil {
		video.Close()
		return nil, err
	}
	return &device{video: video, jpeg: sendsJPEG(video)}, nil
}

func sendsJPEG(video *gocv.VideoCapture) bool {
	return slices.Contains([]string{"MJPG", "JPEG"}, video.CodecString())
}

func configure(video *gocv.VideoCapture, described wire.Source) error {
	if described.Resolution != (image.Point{}) {
		if err := setResolution(video, described.Resolution); err != nil {
			return err
		}
	}
	if sendsJPEG(video) {
		video.Set(gocv.VideoCaptureConvertRGB, 0)
	}
	video.Grab(1) // Some cameras reset their controls when they start to send.
	return setControls(video, described.Controls)
}

func setResolution(video *gocv.VideoCapture, size image.Point) error {
	formats := []float64{video.Get(gocv.VideoCaptureFOURCC), video.ToCodec("MJPG")}
	if size.X*size.Y > mostRawPixels {
		formats[0], formats[1] = formats[1], formats[0]
	}
	var offered []image.Point
	for _, format := range formats {
		video.Set(gocv.VideoCaptureFOURCC, format)
		video.Set(gocv.VideoCaptureFrameWidth, float64(size.X))
		video.Set(gocv.VideoCaptureFrameHeight, float64(size.Y))
		got := image.Pt(int(video.Get(gocv.VideoCaptureFrameWidth)), int(video.Get(gocv.VideoCaptureFrameHeight)))
		if got == size {
			return nil
		}
		offered = append(offered, got)
	}
	return fmt.Errorf("the camera has no resolution %dx%d; it offers %dx%d instead", size.X, size.Y, offered[0].X, offered[0].Y)
}

func setControls(video *gocv.VideoCapture, controls wire.Controls) error {
	const manualExposure, off, absent = 1, 0, -1
	for _, c := range []struct {
		name string
		wire.Control
		property, mode gocv.VideoCaptureProperties
		manual         float64
	}{
		{"exposure", controls.Exposure, gocv.VideoCaptureExposure, gocv.VideoCaptureAutoExposure, manualExposure},
		// A USB camera's automatic exposure also sets its gain.
		{"gain", controls.Gain, gocv.VideoCaptureGain, gocv.VideoCaptureAutoExposure, manualExposure},
		{"focus", controls.Focus, gocv.VideoCaptureFocus, gocv.VideoCaptureAutoFocus, off},
	} {
		if !c.Manual {
			continue
		}
		video.Set(c.mode, c.manual)
		video.Set(c.property, c.Value)
		// GoCV hides failures, and drivers clamp without one.
		if got := video.Get(c.property); got == absent {
			return fmt.Errorf("the camera has no %s control", c.name)
		} else if math.Abs(got-c.Value) > 0.5 {
			return fmt.Errorf("the camera does not take %s=%g, and has %g instead", c.name, c.Value, got)
		}
	}
	return nil
}

// stamp is the driver's time of the newest frame, or zero if it gives none.
func (d *device) stamp() time.Duration {
	return time.Duration(d.video.Get(gocv.VideoCapturePosMsec) * float64(time.Millisecond))
}

func (d *device) next(wanted bool) (f frame, err error) {
	// Grab spares the conversion. It hides failures, which leave the stamp as it was.
	before := d.stamp()
	if !wanted && before != 0 {
		d.video.Grab(1)
	}
	if d.stamp() == before {
		if f, err = d.read(wanted); err != nil || d.stamp() == 0 {
			return f, err
		}
	}
	// Most drivers stamp by the system's monotonic clock, which also shows how long the frame was queued.
	arrived := time.Now()
	if taken := wire.Instant(d.stamp()).Time(); taken.Before(arrived) && arrived.Sub(taken) < time.Minute {
		arrived = taken
	}
	return d.timeline.mark(f, d.stamp(), arrived), nil
}

// read converts the next frame, and keeps it if it is wanted.
func (d *device) read(wanted bool) (frame, error) {
	read := gocv.NewMat()
	if !d.video.Read(&read) || read.Empty() {
		read.Close()
		return frame{}, errors.New("the camera stopped sending")
	}
	f := frame{captured: time.Now()}
	if wanted && !d.jpeg {
		f.pixels = bgrPicture(read)
		return f, nil
	}
	if wanted {
		f.encoded = read.ToBytes()
	}
	read.Close()
	return f, nil
}

func (d *device) close() { d.video.Close() }
