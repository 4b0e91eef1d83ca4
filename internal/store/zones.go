// Package store reads and writes what lies in the state directory, but for the outbox.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"edged/camera/wire"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/text"
)

const (
	zonesVersion  = 1
	maxZonesBytes = 1 << 20
	// MaxZones is for all cameras together.
	MaxZones = 256
)

// Dir is the state directory.
type Dir string

// ZonesFile returns the path of zones.yaml.
func (d Dir) ZonesFile() string { return filepath.Join(string(d), "zones.yaml") }

// Zone is a part of a camera's picture with a label of its own.
type Zone struct {
	api.ZoneID
	Area  wire.Area
	Title string
	// Model is as typed, and empty for the default one.
	Model               string
	Threshold           config.Optional[config.Fraction, *config.Fraction]
	Hold                config.Optional[config.Duration, *config.Duration]
	Active, DeviceClass string
	// Line is where the file has the zone. It is 0 for the whole picture of a camera that has none.
	Line int
}

// Blame names the place that gave a zone its model, or another of its values. It passes nil on.
func (d Dir) Blame(zone Zone, err error) error {
	if err == nil {
		return nil
	}
	return api.Mark(api.ErrInvalid, fmt.Errorf("%s, line %d: zone %s: %w", d.ZonesFile(), zone.Line, zone.Zone, err))
}

// ModelPath returns the file of a zone's own model, if it has one.
func (d Dir) ModelPath(zone Zone) string {
	if zone.Model == "" || filepath.IsAbs(zone.Model) {
		return zone.Model
	}
	return filepath.Join(string(d), zone.Model)
}

// CheckLabels refuses an active label that the zone's model can never give.
func (z Zone) CheckLabels(labels []string) error {
	if z.Active == "" || slices.Contains(labels, z.Active) {
		return nil
	}
	const shown = 10
	some := fmt.Sprintf("%q", labels[:min(len(labels), shown)])
	if len(labels) > shown {
		some += " and more"
	}
	return fmt.Errorf("active is %q, but the model's labels are %s: change or clear active first, in the file or under Edit on the page", z.Active, some)
}

// ReadZones returns the zones of each of the cameras.
func (d Dir) ReadZones(cameras []string) ([]Zone, error) {
	content, err := d.readZonesFile()
	if err != nil {
		return nil, err
	}
	return d.ParseZones(content, cameras)
}

func (d Dir) readZonesFile() (string, error) {
	content, err := text.ReadFile(d.ZonesFile(), maxZonesBytes)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		misnamed := strings.TrimSuffix(d.ZonesFile(), "yaml") + "yml"
		if _, err := os.Stat(misnamed); err == nil {
			return "", api.Mark(api.ErrInvalid, fmt.Errorf("rename %s to zones.yaml", misnamed))
		}
		return "", nil
	}
	if err != nil {
		return "", api.Mark(api.ErrInvalid, fmt.Errorf("cannot read the zones: %w", err))
	}
	return content, nil
}

// ParseZones is ReadZones for a content that is not in the file yet.
func (d Dir) ParseZones(content string, cameras []string) ([]Zone, error) {
	zones, err := parseZones(content, cameras)
	if err != nil {
		return nil, api.Mark(api.ErrInvalid, fmt.Errorf("%s, %w", d.ZonesFile(), err))
	}
	for _, camera := range cameras {
		if !slices.ContainsFunc(zones, func(z Zone) bool { return z.Camera == camera }) {
			zones = append(zones, Zone{ZoneID: api.ZoneID{Camera: camera, Zone: api.WholeZone}, Area: wire.Whole})
		}
	}
	return zones, nil
}

// complete checks what no single value can show, and finds the camera if there is only one.
func (z *Zone) complete(cameras []string, before []Zone) error {
	if len(cameras) == 1 {
		z.Camera = cmp.Or(z.Camera, cameras[0])
	}
	same := slices.IndexFunc(before, func(other Zone) bool { return other.ZoneID == z.ZoneID })
	switch {
	case z.Zone == "":
		return errors.New("this zone has no name")
	case z.Camera == "":
		return fmt.Errorf("zone %s must name its camera: %s", z.Zone, strings.Join(cameras, ", "))
	case !slices.Contains(cameras, z.Camera):
		return fmt.Errorf("the settings have no camera %q, only %s", z.Camera, strings.Join(cameras, ", "))
	case z.Area == wire.Area{}:
		return fmt.Errorf("zone %s has no box: for the whole picture, write box: [0, 0, 1, 1]", z.Zone)
	case same >= 0:
		return fmt.Errorf("camera %s has a zone %s already, on line %d", z.Camera, z.Zone, before[same].Line)
	case z.DeviceClass != "" && z.Active == "":
		return fmt.Errorf("zone %s has a device_class, which needs active: the label that turns its binary sensor on", z.Zone)
	case len(before) == MaxZones:
		return fmt.Errorf("this zone is over the limit of %d", MaxZones)
	}
	return nil
}
