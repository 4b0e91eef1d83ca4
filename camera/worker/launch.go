package worker

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"regexp"
	"strconv"
	"strings"
	"time"

	"edged/camera/wire"
)

// launch describes a GStreamer pipeline. The user's values go into properties, where they are never parsed.
type launch struct {
	description string
	// properties are for the element that is named source.
	properties []property
	// transit is as in a frame.
	transit time.Duration
}

type property struct {
	name, value string
	// optional marks one that older releases lack, and do not need.
	optional bool
}

const (
	// sensorTransit allows for a frame's way through an image processor, if it is stamped only afterwards.
	sensorTransit = 100 * time.Millisecond
	// fromJetson brings frames into main memory.
	fromJetson = "nvvidconv ! video/x-raw,format=BGRx ! appsink sync=false"
)

var (
	quoted  = regexp.MustCompile(`"(\\.|[^"])*"`)
	appsink = regexp.MustCompile(`!\s*appsink\b`)
)

// userLaunch takes a pipeline as gst-launch-1.0 does, and adds the appsink if it is missing.
func userLaunch(description string) launch {
	if !appsink.MatchString(quoted.ReplaceAllString(description, "")) {
		description = strings.TrimRight(description, "! ") + " ! appsink"
	}
	// Examples quote their caps for the shell.
	description = shellQuotedCaps.ReplaceAllString(description, "! $1$2")
	return launch{description: description, transit: sensorTransit}
}

var shellQuotedCaps = regexp.MustCompile(`!\s*(?:'((?:video|image|application)/[^']*)'|"((?:video|image|application)/[^"]*)")`)

// hardwareLaunch has a Jetson decode an RTSP stream. The buffer mode keeps the camera's own timestamps.
func hardwareLaunch(location string, codec wire.Codec) launch {
	return launch{
		description: fmt.Sprintf("rtspsrc name=source protocols=tcp latency=0 buffer-mode=none tls-validation-flags=0 ! "+
			"rtp%[1]sdepay ! %[1]sparse name=from_key_frame ! nvv4l2decoder ! %s", codec, fromJetson),
		properties: []property{{name: "location", value: location}},
		transit:    networkTransit,
	}
}

// csiLaunch goes by the elements that are installed.
func csiLaunch(described wire.Source) (launch, error) {
	index, err := strconv.Atoi(strings.TrimPrefix(described.Location, "csi://"))
	size := cmp.Or(described.Resolution, image.Pt(1280, 720))
	switch {
	case err != nil:
		return launch{}, err
	case hasElement("nvarguscamerasrc"):
		return argusLaunch(index, size, described.Controls)
	case hasElement("libcamerasrc"):
		return libcameraLaunch(index, size, described.Controls)
	}
	return launch{}, errors.New("GStreamer has no CSI element; install gstreamer1.0-libcamera on a Raspberry Pi, nvidia-l4t-gstreamer on a Jetson")
}

func argusLaunch(index int, size image.Point, c wire.Controls) (launch, error) {
	if c.Focus.Manual {
		return launch{}, errors.New("a Jetson's CSI camera has no focus control")
	}
	l := launch{
		description: fmt.Sprintf("nvarguscamerasrc name=source ! video/x-raw(memory:NVMM),format=NV12,width=%d,height=%d%s ! %s",
			size.X, size.Y, argusRate(size, c.Exposure), fromJetson),
		properties: []property{{name: "sensor-id", value: strconv.Itoa(index)}},
		transit:    sensorTransit,
	}
	// A range of one value leaves the automatic mode no choice.
	if c.Exposure.Manual {
		l.properties = append(l.properties, property{name: "exposuretimerange", value: fmt.Sprintf("%.0[1]f %.0[1]f", c.Exposure.Value*1e5)})
	}
	if c.Gain.Manual {
		l.properties = append(l.properties,
			property{name: "gainrange", value: fmt.Sprintf("%[1]g %[1]g", c.Gain.Value)}, property{name: "ispdigitalgainrange", value: "1 1"})
	}
	return l, nil
}

// argusRate is below the element's 30 frames a second, which sensors' largest modes do not reach, and leaves
// time for the exposure.
func argusRate(size image.Point, exposure wire.Control) string {
	rate := 30.0
	if size.X*size.Y > 1920*1080 {
		rate = 15
	}
	if exposure.Manual {
		rate = max(1, min(rate, 1e4/exposure.Value))
	}
	return fmt.Sprintf(",framerate=%d/1", int(rate))
}

func libcameraLaunch(index int, size image.Point, c wire.Controls) (launch, error) {
	name := deviceName("libcameraprovider", index)
	if name == "" {
		return launch{}, fmt.Errorf("libcamera finds no camera %d", index)
	}
	// Without a format the element may pick grey, or the sensor's raw one.
	l := launch{
		description: fmt.Sprintf("libcamerasrc name=source ! video/x-raw,format=BGR,width=%d,height=%d ! appsink sync=false", size.X, size.Y),
		properties:  []property{{name: "camera-name", value: name}},
		transit:     sensorTransit,
	}
	manual := func(c wire.Control, mode, name, value string) {
		if c.Manual {
			l.properties = append(l.properties, property{name: mode, value: "manual", optional: true}, property{name: name, value: value})
		}
	}
	manual(c.Exposure, "exposure-time-mode", "exposure-time", fmt.Sprintf("%.0f", c.Exposure.Value*100))
	manual(c.Gain, "analogue-gain-mode", "analogue-gain", fmt.Sprint(c.Gain.Value))
	manual(c.Focus, "af-mode", "lens-position", fmt.Sprint(c.Focus.Value))
	return l, nil
}
