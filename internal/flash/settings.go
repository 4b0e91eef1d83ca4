package flash

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"edged/infer"
	"edged/internal/config"
	"edged/internal/flash/rootfs"
	"edged/internal/layout"
	"edged/internal/store"
	"edged/internal/text"
	"edged/systemd"
)

const (
	sampleSettings = "/usr/share/edged/edged.env"
	maxTextBytes   = 1 << 20
)

var errNotOnDevice = errors.New("would not be on the device")

// setup is what the device gets besides packages, checked as its daemon will check it.
type setup struct {
	*job
	config.Settings
	files files
	// root is nil before the image is open.
	root *rootfs.Root
}

func (j *job) setUp(root *rootfs.Root) (*setup, error) {
	s := &setup{job: j, files: files{}, root: root}
	for _, addition := range j.Add {
		if err := s.files.add(addition); err != nil {
			return nil, Invalid{fmt.Errorf("--add: %w", err)}
		}
	}
	for _, step := range []func() error{s.addSettings, s.checkSources, s.addZones} {
		if err := step(); err != nil {
			return nil, Invalid{err}
		}
	}
	return s, nil
}

func (s *setup) addSettings() (err error) {
	from := s.EnvFile
	if from == "" && s.root != nil && s.root.Kind(systemd.EnvFile) != rootfs.Absent {
		return errors.New("the image has settings, which would be lost: name those that the device should have with --env-file")
	}
	if from == "" {
		if from, err = s.locate(sampleSettings); err != nil {
			return err
		}
	}
	// A pipe can be read only once.
	if s.envText == "" {
		if s.envText, err = text.ReadFile(from, maxTextBytes); err != nil {
			return fmt.Errorf("--env-file: %w", err)
		}
	}
	if s.Settings, err = config.ParseElsewhere(from, s.envText, s.locate); err != nil {
		return err
	}
	content := s.envText
	switch {
	case s.StateDir != "" && !within(path.Clean(s.StateDir), systemd.StateDir):
		return fmt.Errorf("the service can write only in %s: remove EDGED_STATE_DIR", systemd.StateDir)
	case s.Name != "" && s.Device != "" && s.Name != s.Device:
		return fmt.Errorf("%s names the device %s, and --device %s: remove one", from, s.Device, s.Name)
	case s.Name != "":
		content = config.WithDevice(content, s.Name)
	}
	return s.addText(systemd.EnvFile, content)
}

func (s *setup) addText(to, content string) error {
	from, err := s.scratchFile(path.Base(to), []byte(content))
	if err != nil {
		return err
	}
	return s.files.add(Addition{from, to})
}

// locate returns a copy of the file that the device will have at a path.
func (s *setup) locate(name string) (string, error) {
	if !path.IsAbs(name) {
		return "", fmt.Errorf("%s must be an absolute path on the device, such as /etc/edged/%s", name, path.Base(name))
	}
	if name = path.Clean(name); s.files.share(name) && s.files[name] != nil {
		return s.files[name].from, nil
	}
	for _, root := range []*rootfs.Root{s.deb.contents, s.root} {
		if root != nil && root.Kind(name) == rootfs.File {
			content, err := root.ReadFile(name)
			if err != nil {
				return "", err
			}
			return s.scratchFile(path.Base(name), content)
		}
	}
	return "", notOnDevice(name)
}

func notOnDevice(name string) error {
	return fmt.Errorf("%s %w: bring it with --add FILE:%[1]s", name, errNotOnDevice)
}

// checkSources looks for the cameras that are files, but not where those come and go.
func (s *setup) checkSources() error {
	for _, camera := range s.Cameras {
		name := camera.Source.String()
		if path.IsAbs(name) && !within(name, "/dev", "/run", "/mnt", "/media") && !s.files.share(name) && (s.root == nil || s.root.Kind(name) == rootfs.Absent) {
			return fmt.Errorf("camera %s: %w", camera.Name, notOnDevice(name))
		}
	}
	return nil
}

// addZones also brings the models that lie beside the zones' file, and checks every model in use.
func (s *setup) addZones() error {
	state, content := store.Dir(path.Clean(cmp.Or(s.StateDir, systemd.StateDir))), ""
	if s.Zones != "" {
		if err := s.files.add(Addition{s.Zones, state.ZonesFile()}); err != nil {
			return fmt.Errorf("--zones: %w", err)
		}
	}
	from, err := s.locate(state.ZonesFile())
	if err == nil {
		content, err = text.ReadFile(from, maxTextBytes)
	}
	if err != nil && (s.Zones != "" || !errors.Is(err, errNotOnDevice)) {
		return fmt.Errorf("--zones must name a file: %w", err)
	}
	zones, err := state.ParseZones(content, s.CameraNames())
	if err != nil {
		return err
	}
	for _, zone := range zones {
		if err := s.addModel(state, zone); err != nil && zone.Line > 0 {
			return state.Blame(zone, err)
		} else if err != nil {
			return fmt.Errorf("EDGED_MODEL: %w", err)
		}
	}
	return nil
}

func (s *setup) addModel(state store.Dir, zone store.Zone) (err error) {
	name, beside := state.ModelPath(zone), filepath.Join(filepath.Dir(s.Zones), zone.Model)
	if _, missing := os.Stat(beside); missing == nil && s.Zones != "" && filepath.IsLocal(zone.Model) && s.files[name] == nil {
		if err := s.files.add(Addition{beside, name}); err != nil {
			return err
		}
	}
	from, hints := s.ModelFor(name)
	if name != "" || from == "" {
		if from, err = s.locate(cmp.Or(name, layout.Prefix("/usr").Model())); err != nil {
			return err
		}
	}
	model, err := infer.Open(from, hints)
	if err != nil {
		return err
	}
	defer model.Close()
	return zone.CheckLabels(model.Card.Labels)
}

// addTimeServer returns the package that the system needs for it, if any.
func (s *setup) addTimeServer(system rootfs.System) (packages []string, err error) {
	switch {
	case s.NTP == "":
		return nil, nil
	case system.Versions["ntp"]+system.Versions["ntpsec"] != "":
		return nil, Invalid{errors.New("the image keeps time with ntpd, which --ntp cannot set: bring its configuration with --add")}
	case system.Versions["chrony"] != "":
		return nil, s.addText("/etc/chrony/sources.d/edged.sources", fmt.Sprintf("server %s iburst prefer\n", s.NTP))
	}
	// The name sorts after NVIDIA's file, and the empty value drops the servers of those before it.
	return []string{"systemd-timesyncd"}, s.addText("/etc/systemd/timesyncd.conf.d/zz-edged.conf", fmt.Sprintf("[Time]\nNTP=\nNTP=%s\n", s.NTP))
}

// cameraPackages are those that only some cameras need. A Jetson's come with JetPack.
func (s *setup) cameraPackages(system rootfs.System) []string {
	for _, camera := range s.Cameras {
		source := camera.Source.String()
		if (strings.HasPrefix(source, "csi:") || source == "gst:libcamerasrc") && system.Versions["nvidia-l4t-core"] == "" {
			return []string{"gstreamer1.0-libcamera"}
		}
	}
	return nil
}
