package camera

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"edged/camera/wire"
	"edged/internal/testkit"
	"edged/models"
)

func TestMain(m *testing.M) {
	if location := os.Getenv(daemonVariable); location != "" {
		playDaemon(location)
	}
	_ = flag.Set("test.parallel", "8") // The parallel tests mostly wait. The command line still wins.
	goleak.VerifyTestMain(m)
}

var (
	red, green, blue = color.RGBA{255, 0, 0, 255}, color.RGBA{0, 255, 0, 255}, color.RGBA{0, 0, 255, 255}
	white, black     = color.RGBA{255, 255, 255, 255}, color.RGBA{0, 0, 0, 255}
	grey             = color.RGBA{128, 128, 128, 255}

	whole = wire.Box{Area: wire.Whole, Width: 32, Height: 32}
)

func worker(t *testing.T) Worker { t.Helper(); return Worker(testkit.Raced(t).Worker()) }

func paint(width, height int, at func(x, y int) color.Color) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		picture.Set(i%width, i/width, at(i%width, i/width))
	}
	return picture
}

// quarters are in reading order.
func quarters(colours ...color.RGBA) image.Image {
	return paint(320, 160, func(x, y int) color.Color { return colours[y/80*2+x/160] })
}

func asPNG(t *testing.T, picture image.Image) []byte {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, png.Encode(&data, picture))
	return data.Bytes()
}

func asJPEG(t *testing.T, picture image.Image) []byte {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, jpeg.Encode(&data, picture, &jpeg.Options{Quality: 95}))
	return data.Bytes()
}

func read(t *testing.T, boxes []wire.Box, paths ...string) (frames []Frame) {
	t.Helper()
	for frame, err := range worker(t).Files(t.Context(), paths, boxes) {
		require.NoError(t, err)
		frames = append(frames, frame)
	}
	return frames
}

// assertQuarters looks near the corners of a crop of the box whole.
func assertQuarters(t *testing.T, rgb []byte, why string, colours ...color.RGBA) {
	t.Helper()
	for i, want := range colours {
		x, y := 4+23*(i%2), 4+23*(i/2)
		assert.InDeltaSlice(t, []byte{want.R, want.G, want.B}, rgb[(y*32+x)*3:][:3], 12, "%s, quarter %d", why, i)
	}
}

func TestEveryOrientationComesOutUpright(t *testing.T) {
	var paths []string
	// What each EXIF orientation stores, for an upright red, green, blue, white.
	for i, stored := range [][]color.RGBA{
		{red, green, blue, white}, {green, red, white, blue}, {white, blue, green, red}, {blue, white, red, green},
		{red, blue, green, white}, {green, white, red, blue}, {white, green, blue, red}, {blue, red, white, green},
	} {
		exif := fmt.Appendf(nil, "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00", i+1)
		paths = append(paths, testkit.Write(t, "photo.jpg", slices.Insert(asJPEG(t, quarters(stored...)), 2, exif...)))
	}
	for i, frame := range read(t, []wire.Box{whole}, paths...) {
		assertQuarters(t, frame.Crops[0], fmt.Sprint("orientation ", i+1), red, green, blue, white)
	}
}

func TestEveryKindOfPhotoComesOutAlike(t *testing.T) {
	original := testkit.Write(t, "photo.png", asPNG(t, quarters(red, green, blue, white)))
	paths := []string{original, testkit.Write(t, "a png, %d: named.jpg", testkit.Read(t, original))}
	for name, format := range map[string]string{"a.png": "rgb48be", "b.png": "rgba64be", "c.png": "pal8", "d.bmp": "bgr24", "e.tiff": "rgb24", "f.webp": "yuv420p"} {
		paths = append(paths, testkit.FFmpeg(t, name, "-i", original, "-pix_fmt", format))
	}
	for _, frame := range read(t, []wire.Box{whole}, paths...) {
		assertQuarters(t, frame.Crops[0], frame.Path, red, green, blue, white)
		assert.Nil(t, frame.Index)
	}
}

func TestGreyAndAlpha(t *testing.T) {
	shades := testkit.Write(t, "shades.png", asPNG(t, quarters(black, grey, white, grey)))
	for _, frame := range read(t, []wire.Box{whole},
		testkit.FFmpeg(t, "a.png", "-i", shades, "-pix_fmt", "gray"), testkit.FFmpeg(t, "b.png", "-i", shades, "-pix_fmt", "gray16be"),
		testkit.FFmpeg(t, "c.png", "-i", shades, "-pix_fmt", "ya8"),
	) {
		assertQuarters(t, frame.Crops[0], frame.Path, black, grey, white, grey)
	}
	glass := paint(64, 64, func(x, y int) color.Color {
		return []color.NRGBA{{255, 0, 0, 255}, {0, 255, 0, 0}, {0, 0, 0, 127}, {0, 0, 0, 0}}[y/32*2+x/32]
	})
	crop := read(t, []wire.Box{whole}, testkit.Write(t, "glass.png", asPNG(t, glass)))[0].Crops[0]
	assertQuarters(t, crop, "alpha", red, white, grey, white)

	const afterHeader, blackIsClear = 33, "\x00\x00\x00\x02tRNS\x00\x00\x76\x93\xcd\x38"
	keyed := slices.Insert(testkit.Read(t, testkit.FFmpeg(t, "a.png", "-i", shades, "-pix_fmt", "gray")), afterHeader, []byte(blackIsClear)...)
	crop = read(t, []wire.Box{whole}, testkit.Write(t, "keyed.png", keyed))[0].Crops[0]
	assertQuarters(t, crop, "a clear level", white, grey, white, grey)
}

func TestFinePatternsAverageOut(t *testing.T) {
	// The second size shrinks along the stripes' axis while the other grows.
	for _, size := range []image.Point{{1001, 777}, {1001, 20}} {
		stripes := paint(size.X, size.Y, func(x, _ int) color.Color { return []color.RGBA{black, white}[x%2] })
		for _, data := range [][]byte{asPNG(t, stripes), asJPEG(t, stripes)} {
			crop := read(t, []wire.Box{whole}, testkit.Write(t, "stripes", data))[0].Crops[0]
			assert.InDelta(t, 128, slices.Min(crop), 8, size)
			assert.InDelta(t, 128, slices.Max(crop), 8, size)
		}
	}
}

func TestBoxesAndFits(t *testing.T) {
	// A blue frame, 40 pixels wide at the top and bottom and 200 at the sides, round a red and green middle.
	framed := paint(640, 320, func(x, y int) color.Color {
		if !image.Pt(x, y).In(image.Rect(200, 40, 440, 280)) {
			return blue
		}
		return []color.RGBA{red, green}[x/320]
	})
	cropped, padded, part := whole, whole, whole
	cropped.PhotoFit, padded.PhotoFit = models.Fit{Crop: 0.75}, models.Fit{Pad: true}
	part.Area = wire.Area{Left: 0.5, Top: 0.25, Width: 0.1, Height: 0.1}
	photo := testkit.Write(t, "framed.jpg", asJPEG(t, framed))
	frames := read(t, []wire.Box{whole, cropped, padded, part}, photo, testkit.FFmpeg(t, "framed.avi", "-i", photo, "-c", "copy"))
	for _, frame := range frames {
		assertQuarters(t, frame.Crops[0], "stretch", blue, blue, blue, blue)
		assertQuarters(t, frame.Crops[2], "pad", black, black, black, black)
		assert.InDeltaSlice(t, []byte{0, 0, 255}, frame.Crops[2][16*32*3:][:3], 12)
		assertQuarters(t, frame.Crops[3], "area", green, green, green, green)
	}
	assertQuarters(t, frames[0].Crops[1], "crop", red, green, red, green)
	assertQuarters(t, frames[1].Crops[1], "a video is never cropped", blue, blue, blue, blue)
}

func TestVideosGiveEveryFrameUpright(t *testing.T) {
	sideways := testkit.Write(t, "sideways.png", asPNG(t, quarters(green, white, red, blue)))
	for _, codec := range [][]string{{"libx264", "-pix_fmt", "yuv420p"}, {"mjpeg", "-pix_fmt", "yuvj422p"}} {
		video := testkit.Read(t, testkit.FFmpeg(t, "video.mov", append([]string{"-loop", "1", "-i", sideways, "-frames:v", "7", "-c:v"}, codec...)...))
		// A phone held upright writes this matrix, a quarter turn clockwise, into the track header.
		matrix := video[bytes.Index(video, []byte("tkhd"))+44:]
		_, err := binary.Encode(matrix, binary.BigEndian, []int32{0, 1 << 16, 0, -1 << 16, 0})
		require.NoError(t, err)

		frames := read(t, []wire.Box{whole}, testkit.Write(t, "concat:video.mov", video))
		require.Len(t, frames, 7)
		for i, frame := range frames {
			assert.Equal(t, &i, frame.Index)
			assertQuarters(t, frame.Crops[0], codec[0], red, green, blue, white)
		}
	}
}

func TestAVideoMayChangeItsSize(t *testing.T) {
	before, after := testkit.Write(t, "a.png", asPNG(t, quarters(red, green, blue, white))), testkit.Write(t, "b.png", asPNG(t, quarters(white, blue, green, red)))
	for name, sizes := range map[string][2]string{"grows.h264": {"160x120", "640x480"}, "shrinks.hevc": {"320x240", "160x120"}} {
		part := func(photo, size string) []byte {
			return testkit.Read(t, testkit.FFmpeg(t, name, "-loop", "1", "-i", photo, "-frames:v", "5", "-pix_fmt", "yuv420p", "-s", size))
		}
		frames := read(t, []wire.Box{whole}, testkit.Write(t, name, slices.Concat(part(before, sizes[0]), part(after, sizes[1]))))
		require.Len(t, frames, 10, name)
		assertQuarters(t, frames[4].Crops[0], name, red, green, blue, white)
		assertQuarters(t, frames[5].Crops[0], name, white, blue, green, red)
	}
}

func TestEveryKindOfVideoHasThePhotosColours(t *testing.T) {
	colours := []color.RGBA{{200, 60, 40, 255}, {30, 180, 70, 255}, {50, 70, 210, 255}, {230, 220, 20, 255}}
	photo := testkit.Write(t, "photo.png", asPNG(t, quarters(colours[0], colours[1], colours[2], colours[3])))
	corner := whole
	corner.Area = wire.Area{Left: 0.57, Top: 0.61, Width: 0.43, Height: 0.39}
	for _, options := range []string{
		"-pix_fmt yuv420p", "-pix_fmt yuvj420p", "-pix_fmt yuv422p", "-pix_fmt yuv444p",
		"-pix_fmt yuv420p -vf scale=out_color_matrix=bt709 -colorspace bt709",
		"-pix_fmt yuv420p -vf scale=out_color_matrix=bt709:out_range=pc -colorspace bt709 -color_range pc -c:v libvpx-vp9",
		"-pix_fmt yuv420p10le -vf scale=out_color_matrix=bt709 -colorspace bt709 -c:v libx265",
		"-pix_fmt yuv420p -s 321x243 -c:v ffv1", "-pix_fmt bgr0 -s 321x243 -c:v ffv1",
	} {
		video := testkit.FFmpeg(t, "video.mkv", append([]string{"-i", photo}, strings.Fields(options)...)...)
		crops := read(t, []wire.Box{whole, corner}, video)[0].Crops
		at := func(crop []byte, x, y int) []byte { return crop[(y*whole.Width+x)*3:][:3] }
		for i, c := range colours {
			assert.InDeltaSlice(t, []byte{c.R, c.G, c.B}, at(crops[0], 8+i%2*16, 8+i/2*16), 4, options)
		}
		assert.InDeltaSlice(t, at(crops[0], 24, 24), at(crops[1], 31, 31), 2, options)
	}
}

func TestBareMJPEGIsAVideo(t *testing.T) {
	assert.Len(t, read(t, []wire.Box{whole}, testkit.FFmpeg(t, "video.mjpeg", "-f", "lavfi", "-i", "testsrc=d=1")), 25)
}

func TestABadFileIsNamedAndTheNextIsRead(t *testing.T) {
	photo := asJPEG(t, quarters(red, green, blue, white))
	huge := bytes.Clone(photo)
	copy(huge[bytes.Index(huge, []byte("\xff\xc0"))+5:], "\xf0\x00\xf0\x00")
	half := func(data []byte) []byte { return data[:len(data)*2/3] }
	video := func(name string, options ...string) []byte {
		return testkit.Read(t, testkit.FFmpeg(t, name, append([]string{"-f", "lavfi", "-i", "testsrc=d=4", "-pix_fmt", "yuv420p"}, options...)...))
	}
	good := testkit.Write(t, "good.jpg", photo)
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty.jpg":  {nil, "the file is empty"},
		"page.jpg":   {[]byte("<html>404 Not Found</html>"), "not a JPEG"},
		"notes.txt":  {bytes.Repeat([]byte("some notes\n"), 999), "nor a video"},
		"cut.jpg":    {half(photo), "cut off"},
		"cut.png":    {half(asPNG(t, quarters(red, green, blue, white))), "cut off"},
		"huge.jpg":   {huge, "over the limit"},
		"noise.mp4":  {bytes.Repeat([]byte{1, 2, 3}, 999), "not a photo or video"},
		"index.mp4":  {half(video("a.mp4")), "cut off"},
		"frames.mp4": {half(video("a.mp4", "-movflags", "faststart")), "cut off"},
		"frames.mkv": {half(video("a.mkv")), "cut off"},
		"frames.avi": {half(video("a.avi", "-c:v", "mjpeg")), "cut off"},
	} {
		var failures []error
		var last Frame
		for frame, err := range worker(t).Files(t.Context(), []string{testkit.Write(t, name, c.data), good}, []wire.Box{whole}) {
			if last = frame; err != nil {
				failures = append(failures, err)
			}
		}
		require.Len(t, failures, 1, name)
		assert.Regexp(t, name+": .*"+c.want, failures[0].Error())
		assert.Equal(t, good, last.Path)
	}
}

func TestAFileThatKillsTheWorkerCostsOnlyItself(t *testing.T) {
	// This worker crashes the first time that it runs.
	script := testkit.Write(t, "worker", fmt.Appendf(nil, "#!/bin/sh\nmkdir \"$0.ran\" 2>/dev/null && kill -ABRT $$\nexec %s serve\n", worker(t)))
	require.NoError(t, os.Chmod(script, 0o700))
	photo := testkit.Write(t, "photo.png", asPNG(t, quarters(red, green, blue, white)))
	var outcomes []string
	for frame, err := range Worker(script).Files(t.Context(), []string{photo, photo}, []wire.Box{whole}) {
		outcomes = append(outcomes, fmt.Sprint(filepath.Base(frame.Path), len(frame.Crops), err))
	}
	require.Len(t, outcomes, 2)
	assert.Contains(t, outcomes[0], "ended with signal: aborted")
	assert.Equal(t, "photo.png1 <nil>", outcomes[1])
}
