// Package daemon joins cameras, classifiers and the publisher.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"edged/camera"
	"edged/infer"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/gallery"
	"edged/internal/store"
	"edged/publish"
	"edged/publish/outbox"
)

const (
	tick = time.Second
	// stopTimeout is how long a stop waits for what may hang on a driver or a disk.
	stopTimeout = 800 * time.Millisecond
)

// Parts are what a daemon is made of.
type Parts struct {
	Settings  config.Settings
	State     store.Dir
	Worker    camera.Worker
	Engine    infer.Engine
	Publisher *publish.Publisher
	Outbox    *outbox.Outbox
	Memory    *store.Memory
	Log       *slog.Logger
	// Problems tells what is wrong outside the daemon. Progress is called each second in which it is not stuck.
	Problems func() []string
	Progress func()
}

// Daemon is everything that runs. Its methods are safe for concurrent use.
type Daemon struct {
	Parts
	Gallery gallery.Gallery

	started time.Time
	// loading admits one Load at a time.
	loading sync.Mutex
	// work wakes the classifying goroutine.
	work        chan struct{}
	badCommands rate.Sometimes

	// mu guards all that follows, and all of each view and zone. Nothing waits for a disk, a peer or a model under it.
	mu     sync.Mutex
	views  []*view
	models []*model
	// retired models are closed by the classifying goroutine, which may still be using one.
	retired []*model
	// queue has the zones that have a crop, each once, in the order of their turns.
	queue     []*zone
	busySince time.Time
	lastBox   int
	refused   error
	stopped   bool
	announced announcedHealth
}

// New returns a daemon that has yet to Load.
func New(parts Parts) *Daemon {
	d := &Daemon{Parts: parts, started: time.Now(), work: make(chan struct{}, 1), badCommands: rate.Sometimes{First: 10, Interval: time.Minute}}
	for _, c := range parts.Settings.Cameras {
		d.views = append(d.views, d.newView(c))
	}
	return d
}

// Run classifies and publishes until ctx ends, or until something fails that trying again cannot mend.
// It leaves every label unavailable and the device offline.
func (d *Daemon) Run(ctx context.Context) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	watching, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var tasks sync.WaitGroup
	tasks.Go(func() { d.Outbox.Run(sending) })
	tasks.Go(func() { d.Memory.Run(sending) })
	tasks.Go(func() { d.Publisher.Run(sending, d.obey) })
	tasks.Go(func() { fail(d.classify(watching)) })
	for _, v := range d.views {
		tasks.Go(func() { fail(v.run(watching)) })
	}

	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for watching.Err() == nil {
		select {
		case now := <-ticks.C:
			d.tick(now)
		case <-watching.Done():
		}
	}

	d.stop()
	stopSending()
	done := make(chan struct{})
	go func() {
		tasks.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(stopTimeout):
	}
	if failure := context.Cause(watching); !errors.Is(failure, context.Cause(ctx)) {
		return failure
	}
	return nil
}

func (d *Daemon) tick(now time.Time) {
	d.mu.Lock()
	for _, v := range d.views {
		for _, z := range v.zones {
			z.checkLate(now)
		}
	}
	d.announceHealth(now)
	stuck := d.isStuck(now)
	d.mu.Unlock()
	if !stuck {
		d.Progress()
	}
}

// stop withdraws the labels without an event: a stop changes nothing in the scene.
func (d *Daemon) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped = true
	for _, v := range d.views {
		v.withdraw("edged is stopping")
	}
	health := d.health()
	for _, c := range health.Cameras {
		classified := uint64(0)
		for _, z := range c.Zones {
			classified += z.Classifications
		}
		d.Log.Info("stopped", "camera", c.Name, "classified", classified, "dropped_frames", c.DroppedFrames,
			"unsent_results", health.Broker.Dropped, "waiting_events", health.Outbox.Backlog)
	}
}

func (d *Daemon) view(name string) (*view, error) {
	if i := slices.IndexFunc(d.views, func(v *view) bool { return v.Name == name }); i >= 0 {
		return d.views[i], nil
	}
	return nil, api.Mark(api.ErrNotFound, fmt.Errorf("there is no camera %q, only %s", name, strings.Join(d.Settings.CameraNames(), ", ")))
}

func (d *Daemon) zone(id api.ZoneID) (*zone, error) {
	v, err := d.view(id.Camera)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(v.zones, func(z *zone) bool { return z.ZoneID == id }); i >= 0 {
		return v.zones[i], nil
	}
	return nil, api.Mark(api.ErrNotFound, fmt.Errorf("camera %s has no zone %q: `edged status` lists them", id.Camera, id.Zone))
}
