package camera

import (
	"encoding"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/camera/wire"
)

func options(t *testing.T, resolution, controls string) (o Options) {
	t.Helper()
	require.NoError(t, o.Resolution.UnmarshalText([]byte(resolution)))
	require.NoError(t, o.Controls.UnmarshalText([]byte(controls)))
	return o
}

func TestOptionsAreRead(t *testing.T) {
	assert.Equal(t, Options{
		Resolution: Resolution{X: 1280, Y: 720},
		Controls:   Controls{Exposure: wire.Control{Manual: true, Value: 120}, Focus: wire.Control{Manual: true}},
	}, options(t, "1280X720", "Exposure = 120, focus=0"))
	for value, texts := range map[encoding.TextUnmarshaler][]string{
		new(Rotation):   {"45", "-90", "360", "left"},
		new(Resolution): {"720p", "0x0", "1280x", "1280x720x3", "9999999x1"},
		new(Controls):   {"zoom=1", "gain", "gain=NaN", "gain=-1", "gain=1,gain=2", "gain=1;focus=2"},
		new(Source):     {"csi://", "csi://front", "csi:0", "gst: ", "rtps://camera"},
	} {
		for _, text := range texts {
			assert.Error(t, value.UnmarshalText([]byte(text)), text)
		}
	}
}

func TestASourceRefusesWhatItCannotObeyByItsOwnName(t *testing.T) {
	const name = "EDGED_CAMERA_GATE_SOURCE"
	for _, c := range []struct {
		location string
		options  Options
		want     string
	}{
		{"rtsp://me:s3cret@camera", Options{Resolution: Resolution{X: 64, Y: 64}}, "EDGED_CAMERA_GATE_RESOLUTION"},
		{"video.mp4", Options{Controls: Controls{Gain: wire.Control{Manual: true}}}, "EDGED_CAMERA_GATE_CONTROLS"},
	} {
		_, err := source(t, c.location).Named(name).With(c.options)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	assert.ErrorContains(t, new(Source{}.Named(name)).UnmarshalText([]byte("rtsp://me:a#b@camera")), "EDGED_CAMERA_GATE_PASSWORD")
	assert.ErrorContains(t, watch(t, source(t, "/dev/video99").Named(name), always()).failure(), "set "+name)
}

func TestASourcePrintsWithoutSecrets(t *testing.T) {
	assert.Equal(t, "rtsp://camera:554 gst:rtspsrc csi://1", fmt.Sprint(
		with(t, "rtsp://camera:554/s3cret", Options{Password: "s3cret"}), source(t, "GST: rtspsrc user-pw=s3cret"), source(t, "CSI://1")))
}
