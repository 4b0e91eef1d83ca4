// Package daemon joins cameras, classifiers and the publisher.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"edged/camera"
	"edged/camera/wire"
	"edged/infer"
	"edged/internal/retry"
	"edged/internal/watch"
	"edged/publish"
)

// Camera is a source, and what to look at in it.
type Camera struct {
	Name   string
	Source camera.Source
	// Interval is the time between looks. Zero looks at every frame.
	Interval      time.Duration
	SkipUnchanged bool
	Zones         []Zone
}

// Zone is a part of a camera's picture with a label of its own. Zones may share a classifier.
type Zone struct {
	Name       string
	Area       wire.Area
	Classifier *infer.Classifier
	Rules      watch.Rules
}

// Daemon is everything that runs.
type Daemon struct {
	Cameras   []Camera
	Worker    camera.Worker
	Publisher *publish.Publisher
	Log       *slog.Logger
}

// sighting is a worker's reply, or nil when its camera has failed.
type sighting struct {
	view  *view
	reply *wire.Reply
}

// Run classifies and publishes until ctx ends, or until something fails that trying again cannot mend.
// It leaves every label unavailable and the device offline.
func (d Daemon) Run(ctx context.Context) error {
	var views []*view
	for _, c := range d.Cameras {
		views = append(views, newView(c, d.Publisher))
	}
	publishing, stopPublishing := context.WithCancel(context.WithoutCancel(ctx))
	watching, stopWatching := context.WithCancelCause(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { d.Publisher.Run(publishing) })
	// Unbuffered: a worker prepares one frame while another is classified, and older ones give way in the worker.
	sightings := make(chan sighting)
	for _, v := range views {
		tasks.Go(func() { d.watch(watching, v, sightings, stopWatching) })
	}

	for watching.Err() == nil {
		select {
		case s := <-sightings:
			if s.reply == nil {
				s.view.withdraw()
			} else if err := s.view.see(*s.reply); err != nil {
				stopWatching(err)
			}
		case <-watching.Done():
		}
	}

	for _, v := range views {
		v.withdraw()
	}
	stopPublishing()
	stopWatching(nil)
	tasks.Wait()
	for _, v := range views {
		d.Log.Info("stopped", "camera", v.Name, "classified", v.classified, "dropped_frames", v.dropped, "unsent_results", d.Publisher.Dropped())
	}
	if failure := context.Cause(watching); !errors.Is(failure, context.Cause(ctx)) {
		return failure
	}
	return nil
}

// watch keeps a worker on the view's camera.
func (d Daemon) watch(ctx context.Context, v *view, sightings chan<- sighting, fail func(error)) {
	report := func(reply *wire.Reply) {
		select {
		case sightings <- sighting{v, reply}:
		case <-ctx.Done():
		}
	}
	retry.Forever(ctx, d.Log.With("camera", v.Name), "the camera", func(ctx context.Context, up func()) error {
		err := d.Worker.Watch(ctx, v.Source, v.plan.Load, nil, func(reply wire.Reply) {
			up()
			report(&reply)
		})
		if errors.Is(err, camera.ErrNoLibrary) {
			fail(err)
		}
		report(nil)
		return err
	})
}
