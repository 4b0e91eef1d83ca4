package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"edged/camera"
	"edged/internal/api"
)

const (
	cameraPrefix = prefix + "_CAMERA_"
	maxCameras   = 64
)

// Camera has a field for each variable of a camera: Source is EDGED_CAMERA_<NAME>_SOURCE.
type Camera struct {
	Name               string `ignored:"true"`
	Source             camera.Source
	Username, Password string
	PasswordFile       string `split_words:"true"`
	FPS                Rate
	Rotate             camera.Rotation
	Resolution         camera.Resolution
	Controls           camera.Controls
}

var cameraVariable = regexp.MustCompile(`^` + cameraPrefix + `([A-Z0-9][A-Z0-9_]{0,63}?)_(PASSWORD_FILE|[A-Z]+)$`)

// cameraIn returns the camera's name as a variable has it, if any.
func cameraIn(variable string) string {
	if match := cameraVariable.FindStringSubmatch(variable); match != nil {
		return match[1]
	}
	return ""
}

// readCameras reads each camera that the values mention. They must be in the environment.
func (s *Settings) readCameras(values map[string]string) error {
	const mainSource, plainSource = cameraPrefix + "MAIN_SOURCE", prefix + "_SOURCE"
	if values[mainSource] != "" && values[plainSource] != "" {
		return errors.New("both " + plainSource + " and " + mainSource + " are set: remove one")
	}
	mentioned, anySource := map[string]string{}, false
	for _, variable := range slices.Sorted(maps.Keys(values)) {
		if name := cameraIn(variable); name != "" && values[variable] != "" {
			mentioned[name], anySource = variable, anySource || strings.HasSuffix(variable, "_SOURCE")
		}
	}
	usesPlain := values[plainSource] != "" || !anySource
	if usesPlain {
		mentioned["MAIN"] = plainSource
	}
	if len(mentioned) > maxCameras {
		return fmt.Errorf("%d cameras are set, over the limit of %d", len(mentioned), maxCameras)
	}
	for _, name := range slices.Sorted(maps.Keys(mentioned)) {
		c, source := Camera{Name: strings.ToLower(name), FPS: s.FPS}, cameraPrefix+name+"_SOURCE"
		if c.Source = c.Source.Named(source); c.Name == api.MainCamera && usesPlain {
			c.Source = s.Source
		} else if values[source] == "" {
			return fmt.Errorf("%s is set for a camera that has no source: check its name, or set %s", mentioned[name], source)
		}
		if err := cmp.Or(process(cameraPrefix+name, &c), readPassword(cameraPrefix+name+"_PASSWORD", &c.Password, c.PasswordFile)); err != nil {
			return err
		}
		var err error
		options := camera.Options{Username: c.Username, Password: c.Password, Rotate: c.Rotate, Resolution: c.Resolution, Controls: c.Controls}
		if c.Source, err = c.Source.With(options); err != nil {
			return fmt.Errorf("camera %s: %w", c.Name, err)
		}
		s.Cameras = append(s.Cameras, c)
	}
	return nil
}

// CameraNames lists the cameras.
func (s Settings) CameraNames() (names []string) {
	for _, c := range s.Cameras {
		names = append(names, c.Name)
	}
	return names
}
