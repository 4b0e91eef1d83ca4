package camera

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

// usbCamera returns a worker whose OpenCV talks to testdata/usb_camera.c, and the link by which it is plugged in.
func usbCamera(t *testing.T) (program Worker, link string) {
	t.Helper()
	link = t.TempDir() + "/usb-Camera-video-index0"
	require.NoError(t, os.Symlink("/dev/zero", link))
	photo := testkit.FFmpeg(t, "photo.jpg", "-f", "lavfi", "-i", "color=red:1280x720", "-frames:v", "1")
	program, _ = traced(t, worker(t), "LD_PRELOAD="+library(t, "usb.so", "usb_camera.c", ""), "CAMERA_LINK="+link, "CAMERA_JPEG="+photo)
	return program, link
}

func TestAUSBCameraTakesItsResolutionAndControls(t *testing.T) {
	t.Parallel()
	program, link := usbCamera(t)
	open := func(resolution, controls string) *watched {
		return watchWith(t, program, with(t, link, options(t, resolution, controls)), sized())
	}
	raw := open("640x480", "exposure=126").next()
	assertQuarters(t, raw.Crops[0].RGB, "YUYV", grey, grey, grey, grey)
	large := open("1280x720", "exposure=126").next()
	assertQuarters(t, large.Crops[0].RGB, "MJPEG", red, red, red, red)
	assertSize(t, large, 1280, 720)
	assert.ErrorContains(t, open("1920x1080", "exposure=1").failure(), "it offers 1280x720")
	assert.ErrorContains(t, open("640x480", "exposure=999").failure(), "has 235 instead")
	assert.ErrorContains(t, open("640x480", "focus=1").failure(), "no focus control")
}

func TestAUSBCameraIsUnpluggedReturnsElsewhereAndFreezes(t *testing.T) {
	t.Parallel()
	program, link := usbCamera(t)
	camera, idle := source(t, link), wire.Plan{Interval: wire.OnlyWhenAsked}
	w := watchWith(t, program, camera, idle)
	w.next()
	require.NoError(t, os.Remove(link))
	assert.ErrorContains(t, w.failure(), "stopped sending")
	assert.ErrorContains(t, watchWith(t, program, camera, idle).failure(), "plug the camera in")

	require.NoError(t, os.Symlink("/dev/null", link))
	w = watchWith(t, program, camera, idle)
	w.next()
	require.NoError(t, os.WriteFile(link+".frozen", nil, 0o600))
	assert.ErrorContains(t, w.failure(), "frozen")
}
