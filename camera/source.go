// Package camera gets crops from cameras and files. It starts, asks, times out and restarts the workers that make them.
package camera

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"edged/camera/wire"
)

// Source is a camera's address or path, with its options. It prints without its secrets.
type Source struct {
	kind kind
	// location is as wire.Source has it, with any secrets.
	location string
	setting  string
	options  Options
	// plugins, if set, is where to look for a hardware decoder instead of in a Jetson's folder.
	plugins string
}

type kind int

const (
	file kind = iota
	device
	network
	csi
	pipeline
)

const defaultSetting = "EDGED_SOURCE"

// An address whose scheme was forgotten must not pass for a path, which logs would show whole.
var looksLikeAddress = regexp.MustCompile(`^\w+:(/|.*@)|^[\w.-]+:\d+(/|$)|^\d+(\.\d+){3}(/|$)|^[^/.].*[?&]\w+=`)

var (
	errNotAddress = errors.New("use a path such as /dev/video0, an address such as rtsp://HOST/PATH (also rtsps, http and https), csi://0 or gst:PIPELINE")
	csiAddress    = regexp.MustCompile(`^csi://\d{1,2}$`)
)

// Named returns the source with the name of its setting, such as EDGED_CAMERA_GATE_SOURCE, for use in messages.
// The name outlasts UnmarshalText, whose errors use it too.
func (s Source) Named(setting string) Source {
	s.setting = setting
	return s
}

func (s Source) settingName() string { return cmp.Or(s.setting, defaultSetting) }

// optionName returns the name of one of the camera's other settings.
func (s Source) optionName(suffix string) string {
	if s.settingName() == defaultSetting {
		return "EDGED_CAMERA_MAIN_" + suffix
	}
	return strings.TrimSuffix(s.setting, "SOURCE") + suffix
}

// UnmarshalText reads any kind of source. Its errors never repeat the text, which may hold a password.
func (s *Source) UnmarshalText(text []byte) (err error) {
	parsed := Source{location: string(text), setting: s.setting}
	switch scheme, rest, _ := strings.Cut(parsed.location, ":"); {
	case strings.EqualFold(scheme, "gst") && strings.TrimSpace(rest) != "":
		parsed.kind, parsed.location = pipeline, "gst:"+strings.TrimSpace(rest)
	case strings.EqualFold(parsed.location[:min(len(text), 4)], "gst:"):
		err = errors.New("gst: needs a pipeline, such as gst:v4l2src device=/dev/video0")
	case strings.EqualFold(parsed.location[:min(len(text), 4)], "csi:"):
		if parsed.kind, parsed.location = csi, "csi:"+rest; !csiAddress.MatchString(parsed.location) {
			err = errors.New("use csi://0 for the first CSI camera, csi://1 for the second")
		}
	case looksLikeAddress.MatchString(parsed.location):
		parsed.kind = network
		parsed.location, err = s.checkAddress(parsed.location)
	default:
		if parsed.location, err = filepath.Abs(parsed.location); isDevice(parsed.location) {
			parsed.kind = device
		}
	}
	if err == nil {
		*s = parsed
	}
	return err
}

// isDevice also goes by the name, since a camera may be plugged in later.
func isDevice(path string) bool {
	if info, err := os.Stat(path); err == nil {
		return info.Mode()&fs.ModeCharDevice != 0
	}
	return strings.HasPrefix(path, "/dev/")
}

func (s Source) checkAddress(location string) (string, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(location), "://"); !slices.Contains([]string{"rtsp", "rtsps", "http", "https"}, scheme) {
		return "", errNotAddress
	}
	address, err := url.Parse(location)
	// An @ beyond the host is the rest of a password that a /, ? or # has cut short.
	if err != nil || strings.Contains(address.EscapedPath()+address.RawQuery, "@") || address.Fragment != "" {
		return "", fmt.Errorf("not a valid address; if its password has signs such as # / ? or %%, "+
			"take it out and set %s and %s; after the host, write @ as %%40", s.optionName("USERNAME"), s.optionName("PASSWORD"))
	}
	if address.Hostname() == "" {
		return "", errNotAddress
	}
	return address.String(), nil
}

// address is for a network source.
func (s Source) address() *url.URL {
	address, _ := url.Parse(s.location) // UnmarshalText has checked it.
	return address
}

var firstElement = regexp.MustCompile(`^gst:\w*`)

// String leaves out all that follows an address's host, since some cameras take their password in the path or
// query, and all of a pipeline but its first element.
func (s Source) String() string {
	switch s.kind {
	case network:
		return s.address().Scheme + "://" + s.address().Host
	case pipeline:
		return firstElement.FindString(s.location)
	default:
		return s.location
	}
}

func (s Source) described() wire.Source {
	return wire.Source{
		Location: s.location, Live: true,
		Rotate: int(s.options.Rotate), Resolution: image.Point(s.options.Resolution), Controls: wire.Controls(s.options.Controls),
	}
}

// advice says what to check when the source fails.
func (s Source) advice() string {
	switch s.kind {
	case network:
		return "check the address, user name and password, and that the camera is on"
	case device:
		return "plug the camera in, or set " + s.settingName() + " to the right one (see /dev/v4l/by-id)"
	case csi:
		return "check the camera's cable, that no other program uses it, and the number in " + s.settingName()
	case pipeline:
		return "try the pipeline in " + s.settingName() + " with gst-launch-1.0"
	default:
		return "check the file or folder that " + s.settingName() + " names"
	}
}
