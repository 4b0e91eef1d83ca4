package worker

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"edged/camera/wire"
	"edged/internal/dataset"
)

// source yields frames without decoding more than it must.
type source interface {
	// next blocks for the next frame, and skips it unless it is wanted. After the last one it returns io.EOF.
	next(wanted bool) (frame, error)
	close()
}

// frame holds an encoded picture or pixels. If it was skipped it holds neither.
type frame struct {
	captured time.Time
	encoded  []byte
	pixels   *picture
	// turn is the container's orientation. If it is zero, the encoded picture's own applies.
	turn  orientation
	photo bool
	codec wire.Codec
	// transit is how long before captured the frame may have been taken, for all that can be measured.
	transit time.Duration
	// look is the number of the look that the frame is fresh enough for, if any.
	look int
	// missed says why this one frame could not be had. The next may be fine.
	missed error
}

func (f frame) skipped() bool { return f.encoded == nil && f.pixels == nil && f.missed == nil }

// miss closes the frame, and returns one that says why.
func (f frame) miss(why error) frame {
	f.close()
	return frame{missed: why}
}

func (f frame) close() {
	if f.pixels != nil {
		f.pixels.close()
	}
}

func openLive(described wire.Source, watcher viewer) (source, error) {
	location := described.Location
	switch scheme, rest, _ := strings.Cut(location, ":"); scheme {
	case "rtsp", "rtsps":
		if described.Hardware != "" {
			return openPipeline(hardwareLaunch(location, described.Hardware))
		}
		return openStream(location, watcher)
	case "http", "https":
		return openHTTP(location, watcher)
	case "gst":
		return openPipeline(userLaunch(rest))
	case "csi":
		l, err := csiLaunch(described)
		if err != nil {
			return nil, err
		}
		return openPipeline(l)
	}
	info, err := os.Stat(location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("no such camera or file")
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeCharDevice != 0:
		return openDevice(described)
	case info.IsDir():
		photos, err := dataset.Photos(location)
		return &slideshow{paths: photos}, err
	}
	photo, err := isPhoto(location)
	if err != nil {
		return nil, err
	}
	if photo {
		return &slideshow{paths: []string{location}}, nil
	}
	return openLoop(location)
}

// openFile opens a photo or a video, to be read once.
func openFile(path string) (source, error) {
	photo, err := isPhoto(path)
	if err != nil {
		return nil, err
	}
	if photo {
		return &onePhoto{path: path}, nil
	}
	opened, err := openVideo(path, false)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// isPhoto goes by content, since photos are often misnamed. What is no photo may be a video.
func isPhoto(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	head := make([]byte, 512)
	n, err := file.Read(head)
	if errors.Is(err, io.EOF) {
		return false, errors.New("the file is empty")
	}
	if err != nil {
		return false, err
	}
	if dataset.IsVideo(path) {
		return false, nil // Bare MJPEG begins as a photo does.
	}
	_, photo := formatOf(head[:n])
	// FFmpeg would draw a text file as a video.
	if !photo && (dataset.IsPhoto(path) || strings.HasPrefix(http.DetectContentType(head[:n]), "text/")) {
		return false, fmt.Errorf("%w, nor a video", errNotPhoto)
	}
	return photo, nil
}
