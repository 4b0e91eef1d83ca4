package endurance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"edged/internal/testkit"
)

// encode makes an H.264 clip of ten frames a second, with a key frame in each second.
func encode(t *testing.T, arguments ...string) string {
	t.Helper()
	return testkit.FFmpeg(t, "clip.mp4",
		slices.Concat(arguments, []string{"-r", "10", "-c:v", "libx264", "-preset", "ultrafast", "-g", "10", "-pix_fmt", "yuv420p"})...)
}

// still is FFmpeg's filter that turns a photo into endless frames of the given side.
func still(side int) string {
	return fmt.Sprintf("scale=%d:%[1]d,setsar=1,format=yuva420p,loop=-1:1,settb=1/10,setpts=N", side)
}

func photo(t *testing.T, name string) string {
	t.Helper()
	return testkit.Shared(t, "data/photos/"+name+".jpg")
}

// streams is an RTSP server.
type streams struct {
	t       *testing.T
	address string
	server  *testkit.Process
}

func startStreams(t *testing.T) streams {
	t.Helper()
	address := testkit.FreeAddress(t)
	return streams{t, address, testkit.RTSPServer(t, address)}
}

func (s streams) url(name string) string { return "rtsp://" + s.address + "/" + name }

// play sends a clip in a loop, as it is, and returns as its first frame goes out.
func (s streams) play(name, clip string) *testkit.Process {
	starts := func() int { return strings.Count(s.server.Stdout.String(), "[path "+name+"] stream is available") }
	before := starts()
	p := testkit.Start(s.t, nil, "ffmpeg", "-v", "error", "-re", "-stream_loop", "-1", "-i", clip, "-c", "copy",
		"-f", "rtsp", "-rtsp_transport", "tcp", s.url(name))
	testkit.Until(s.t, "the stream "+name, func() bool { return starts() > before })
	return p
}
