package camera

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
	"edged/internal/testkit"
)

// library compiles a file of testdata.
func library(t *testing.T, name, file, flags string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testkit.Run(t, nil, "sh", "-c", fmt.Sprintf("cc -shared -fPIC -o %s testdata/%s %s", path, file, flags))
	return path
}

// board has stand-ins for a board's elements, in real GStreamer.
type board struct{ plugins string }

func newBoard(t *testing.T, flags string) board {
	t.Helper()
	b := board{filepath.Dir(library(t, "libgstnvvideo4linux2.so", "boards.c", flags+" $(pkg-config --cflags --libs gstreamer-base-1.0)"))}
	// Only these are offered, since GStreamer takes long to scan them all.
	system := strings.TrimSpace(testkit.Run(t, nil, "pkg-config", "--variable=pluginsdir", "gstreamer-1.0").Stdout.String())
	for name := range strings.FieldsSeq("coreelements app videotestsrc videoconvert* rtsp rtp rtpmanager videoparsersbad libav") {
		found, _ := filepath.Glob(system + "/libgst" + name + ".so")
		require.NotEmpty(t, found, "GStreamer's plugin %s is missing: run `make test-tools`", name)
		require.NoError(t, os.Symlink(found[0], filepath.Join(b.plugins, filepath.Base(found[0]))))
	}
	return b
}

func (b board) worker(t *testing.T, elements ...string) (Worker, func() []int) {
	t.Helper()
	require.NoError(t, os.WriteFile(b.plugins+"/properties", nil, 0o600))
	return traced(t, worker(t), append(elements, "GST_PLUGIN_SYSTEM_PATH="+b.plugins, "GST_REGISTRY="+b.plugins+"/registry", "PROPERTIES="+b.plugins+"/properties")...)
}

func (b board) properties(t *testing.T) []string {
	t.Helper()
	return strings.Split(strings.TrimSpace(string(testkit.Read(t, b.plugins+"/properties"))), "\n")
}

// sized is a plan whose preview shows the size of the frames.
func sized() wire.Plan {
	plan := always()
	plan.PreviewWidth = 9999
	return plan
}

func assertSize(t *testing.T, reply wire.Reply, width, height int) {
	t.Helper()
	preview, err := jpeg.DecodeConfig(bytes.NewReader(reply.Preview))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(width, height), image.Pt(preview.Width, preview.Height))
}

const redSource = "videotestsrc is-live=true pattern=red"

func TestPipelinesKeepTheirColoursAtOddSizes(t *testing.T) {
	t.Parallel()
	corner := always()
	corner.Boxes[0].Area = wire.Area{Left: 0.99, Top: 0.99, Width: 0.01, Height: 0.01}
	for _, format := range []string{"NV12,colorimetry=bt709", "I420,colorimetry=bt601", "YUY2", "Y444,colorimetry=1:4:0:0", "P010_10LE", "BGRx"} {
		pipeline := "gst:videotestsrc is-live=true pattern=solid-color foreground-color=0xffc83c28 ! video/x-raw,format=RGB,width=321,height=241 ! " +
			"videoconvert ! video/x-raw,format=" + format
		assert.InDeltaSlice(t, []byte{200, 60, 40}, watch(t, source(t, pipeline), corner).next().Crops[0].RGB[32*32*3-3:], 4, format)
	}
}

func TestPipelinesInAnyRawFormat(t *testing.T) {
	t.Parallel()
	for _, tail := range []string{
		"! video/x-raw,format=NV12,width=322,height=242,colorimetry=bt709",
		"! 'video/x-raw, format=RGB, width=322, height=242' ! ",
		`name="a ! appsink" ! video/x-raw,width=322,height=242 ! videoconvert ! appsink name=mine caps=video/x-raw,format=BGR`,
	} {
		reply := watch(t, source(t, "gst:"+redSource+" "+tail), sized()).next()
		assertQuarters(t, reply.Crops[0].RGB, tail, red, red, red, red)
		assertSize(t, reply, 322, 242)
	}
}

func TestAFailedPipelineNamesItsCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	nobody := testkit.FreeAddress(t)
	for pipeline, want := range map[string]string{
		"videotestsrc ! nosuchelement":                                    `no element "nosuchelement"`,
		"videotestsrc num-buffers=5":                                      "the pipeline ended",
		"videotestsrc ! jpegenc":                                          "not-negotiated",
		"videotestsrc ! jpegenc ! appsink caps=image/jpeg":                "must end in raw video",
		"rtspsrc location=rtsp://me:s3cret@" + nobody + " ! decodebin":    "Failed to connect",
		"rtspsrc user-pw=my s3cret ! decodebin":                           "no element",
		"rtspsrc location=rtsp://me:my s3cret@" + nobody + " ! decodebin": "gst:rtspsrc",
	} {
		err := watch(t, source(t, "gst:"+pipeline), always()).failure()
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestCSIOnAJetson(t *testing.T) {
	t.Parallel()
	b := newBoard(t, "")
	program, _ := b.worker(t, "nvarguscamerasrc='"+redSource+" ! nvmm'", "nvvidconv='nvmm ! videoconvert'")
	reply := watchWith(t, program, with(t, "csi://1", options(t, "640x360", "exposure=120,gain=2.5")), sized()).next()
	assertQuarters(t, reply.Crops[0].RGB, "csi", red, red, red, red)
	assertSize(t, reply, 640, 360)
	assert.Equal(t, []string{"sensor-id=1", "exposuretimerange=12000000 12000000", "gainrange=2.5 2.5", "ispdigitalgainrange=1 1"}, b.properties(t))
	assert.ErrorContains(t, watchWith(t, program, with(t, "csi://0", options(t, "640x360", "focus=1")), always()).failure(), "no focus control")
}

func TestCSIOnAPi(t *testing.T) {
	t.Parallel()
	b := newBoard(t, "-DPI")
	program, _ := b.worker(t, "libcamerasrc='"+redSource+"'")
	reply := watchWith(t, program, with(t, "csi://1", options(t, "640x360", "exposure=120,gain=2.5")), sized()).next()
	assertQuarters(t, reply.Crops[0].RGB, "csi", red, red, red, red)
	assertSize(t, reply, 640, 360)
	assert.Equal(t, []string{"camera-name=/base/i2c@80000/imx219@10", "exposure-time-mode=manual", "exposure-time=12000", "analogue-gain=2.5"}, b.properties(t))

	assert.ErrorContains(t, watchWith(t, program, source(t, "csi://2"), always()).failure(), "finds no camera 2")
	assert.ErrorContains(t, watchWith(t, program, with(t, "csi://0", options(t, "640x360", "focus=1")), always()).failure(), "libcamerasrc has no lens-position")
	bare, _ := traced(t, worker(t), "GST_PLUGIN_SYSTEM_PATH=", "GST_REGISTRY="+t.TempDir()+"/registry")
	assert.ErrorContains(t, watchWith(t, bare, source(t, "csi://0"), always()).failure(), "install gstreamer1.0-libcamera")
}

func TestAJetsonDecodesStreamsUnlessItsDecoderFails(t *testing.T) {
	t.Parallel()
	const password = `p@ss!w$rd=;#(x)`
	b, address := newBoard(t, ""), testkit.FreeAddress(t)
	testkit.Stream(t, testkit.RTSPServer(t, address, "me", password), address, testkit.Write(t, "photo.png", asPNG(t, quarters(red, green, blue, white))), "-g", "25")
	camera := with(t, "rtsp://"+address+`/camera?a="!b`, Options{Username: "me", Password: password})
	camera.plugins = b.plugins
	inHardware := func(r wire.Reply) bool { return r.Hardware }
	hasNotice := func(r wire.Reply) bool { return r.Notice != "" }

	program, pids := b.worker(t, "nvv4l2decoder='avdec_h264 max-threads=1'", "nvvidconv=videoconvert")
	plan := always()
	plan.Look = 1
	w := watchWith(t, program, camera, plan)
	answers := 0
	reply := w.until(func(r wire.Reply) bool {
		answers += r.Look
		return inHardware(r)
	})
	assertQuarters(t, reply.Crops[0].RGB, "hardware", red, green, blue, white)
	for range 20 {
		answers += w.next().Look
	}
	assert.Equal(t, 1, answers, "a new worker answers no look again")
	running := slices.DeleteFunc(pids(), func(pid int) bool { return !isRunning(pid) })
	require.Len(t, running, 1)
	for _, file := range []string{"cmdline", "environ"} {
		assert.NotContains(t, string(testkit.Read(t, fmt.Sprintf("/proc/%d/%s", running[0], file))), "w$rd")
	}

	require.NoError(t, syscall.Kill(running[0], syscall.SIGSTOP))
	reply = w.until(hasNotice)
	assert.False(t, reply.Hardware)
	assert.Contains(t, reply.Notice, "no frame for")

	program, _ = b.worker(t, "nvv4l2decoder='avdec_h264 ! identity error-after=1'", "nvvidconv=videoconvert")
	w = watchWith(t, program, camera, always())
	assert.Contains(t, w.until(hasNotice).Notice, "the hardware decoder failed")
	assert.False(t, w.next().Hardware)
}
