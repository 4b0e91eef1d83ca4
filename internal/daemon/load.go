package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"edged/camera/wire"
	"edged/infer"
	"edged/internal/config"
	"edged/internal/store"
	"edged/internal/wake"
	"edged/publish"
)

// model is a started model, which zones share.
type model struct {
	*infer.Placed
	classifier *infer.Classifier
	source     source
	// latency is about what a classification takes. The daemon's lock guards it.
	latency time.Duration
}

// timed lets the latency rise only by steps, so that one interruption does not pass for a slow model.
func (m *model) timed(took time.Duration) { m.latency = min(took, 2*m.latency+5*time.Millisecond) }

// source is equal for two models only if they are the same.
type source struct {
	file, labels fileVersion
	inputRange   infer.InputRange
}

// fileVersion changes when a file is replaced or written to.
type fileVersion struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

func versionOf(path string) fileVersion {
	var file unix.Stat_t
	_ = unix.Stat(path, &file) // Opening it will say what is wrong.
	return fileVersion{file.Dev, file.Ino, file.Size, file.Ctim}
}

func (m *model) close() {
	m.classifier.Close()
	m.Close()
}

// Load reads the zones and their models, and swaps them in between two frames. If any is bad, all stay as they were.
func (d *Daemon) Load(ctx context.Context) error {
	d.loading.Lock()
	defer d.loading.Unlock()
	zones, err := d.State.ReadZones(d.Settings.CameraNames())
	if err == nil {
		// A model that has left the GPU gets another try.
		sound := slices.DeleteFunc(slices.Clone(d.models), func(m *model) bool { return m.classifier.GPUFailure() != nil })
		err = d.load(ctx, zones, sound, func() error { return nil })
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refused = err
	d.announceHealth(time.Now())
	return err
}

// Edit changes zones.yaml and loads it. The file is written only if all of it can be loaded.
func (d *Daemon) Edit(ctx context.Context, edit func(*store.Draft) error) error {
	d.loading.Lock()
	defer d.loading.Unlock()
	draft, err := d.State.Draft(d.Settings.CameraNames())
	if err == nil {
		err = edit(draft)
	}
	if err != nil {
		return err
	}
	zones, save, err := draft.Finish()
	if err != nil {
		return err
	}
	return d.load(ctx, zones, slices.Clone(d.models), save)
}

// load starts the models that are not among the known ones, calls commit, and swaps all in.
func (d *Daemon) load(ctx context.Context, zones []store.Zone, known []*model, commit func() error) (err error) {
	reused := len(known)
	ofZones := make([]*model, len(zones))
	for i := 0; i < len(zones) && err == nil; i++ {
		err = OpenModel(d.Settings, d.State, zones[i], func(path string, hints infer.Hints) (labels []string, err error) {
			from := source{versionOf(path), versionOf(hints.Labels), hints.Range}
			if at := slices.IndexFunc(known, func(m *model) bool { return m.source == from }); at >= 0 {
				ofZones[i] = known[at]
				return ofZones[i].Card.Labels, nil
			}
			if ofZones[i], err = d.start(ctx, path, hints, from); err != nil {
				return nil, err
			}
			known = append(known, ofZones[i])
			return ofZones[i].Card.Labels, nil
		})
	}
	if err == nil {
		err = commit()
	}
	if err != nil {
		for _, m := range known[reused:] {
			m.close()
		}
		return err
	}
	d.swap(zones, ofZones)
	return nil
}

// OpenModel calls open with a zone's model file, and checks the zone against its labels, if it returns any.
// An error names the setting or line to mend.
func OpenModel(settings config.Settings, state store.Dir, zone store.Zone, open func(path string, hints infer.Hints) (labels []string, err error)) error {
	labels, err := open(settings.ModelFor(state.ModelPath(zone)))
	switch {
	case err == nil && labels != nil:
		return state.Blame(zone, zone.CheckLabels(labels))
	case zone.Model != "":
		return state.Blame(zone, err)
	case errors.Is(err, infer.ErrBadModel):
		return fmt.Errorf("EDGED_MODEL: %w", err)
	}
	return err
}

func (d *Daemon) start(ctx context.Context, path string, hints infer.Hints, from source) (*model, error) {
	placed, err := d.Engine.Place(ctx, path, hints)
	if err != nil {
		return nil, err
	}
	classifier, err := placed.NewClassifier(int(d.Settings.Threads))
	if err != nil {
		placed.Close()
		return nil, err
	}
	placed.Log(d.Log)
	return &model{Placed: placed, classifier: classifier, source: from}, nil
}

// swap takes over the models, of which there is one for each zone.
func (d *Daemon) swap(zones []store.Zone, models []*model) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refused = nil
	var announced []publish.Camera
	for _, v := range d.views {
		old, camera := v.zones, publish.Camera{Name: v.Name}
		v.zones = nil
		for i, spec := range zones {
			if spec.Camera == v.Name {
				v.zones = append(v.zones, v.zoneFor(spec, models[i], &old))
				camera.Zones = append(camera.Zones, publish.Zone{Name: spec.Zone, Title: spec.Title, Active: spec.Active, DeviceClass: spec.DeviceClass})
			}
		}
		for _, z := range old {
			z.renewBox()
			d.Gallery.EmptyTray(z.ZoneID)
			z.refuseLooks(len(z.looks), "the zone was removed")
		}
		// A new zone need not wait for a slow camera's turn, and a frame for a look may have been cut to the old boxes.
		if v.online && time.Duration(v.FPS) > wire.Heartbeat || slices.ContainsFunc(v.zones, func(z *zone) bool { return len(z.looks) > 0 }) {
			v.askForFrame()
		}
		wake.Up(v.urgent)
		announced = append(announced, camera)
	}
	d.retired = append(d.retired, slices.DeleteFunc(d.models, func(m *model) bool { return slices.Contains(models, m) })...)
	d.models = nil
	for _, m := range models {
		if !slices.Contains(d.models, m) {
			d.models = append(d.models, m)
		}
	}
	wake.Up(d.work)
	d.announceHealth(time.Now())
	d.Publisher.Announce(announced)
}

// zoneFor takes the zone out of the old ones, or else makes it.
func (v *view) zoneFor(spec store.Zone, m *model, old *[]*zone) (z *zone) {
	if i := slices.IndexFunc(*old, func(z *zone) bool { return z.ZoneID == spec.ZoneID }); i >= 0 {
		z = (*old)[i]
		*old = slices.Delete(*old, i, i+1)
	} else {
		z = v.newZone(spec, m)
	}
	z.configure(spec, m)
	return z
}
