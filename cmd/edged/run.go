package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"edged/camera/wire"
	"edged/infer"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/daemon"
	"edged/internal/watch"
	"edged/publish"
	"edged/systemd"
)

type runCommand struct{ envFileFlag }

func (c runCommand) Run(ctx context.Context) error {
	err := c.serve(ctx)
	if errors.Is(err, infer.ErrBadModel) {
		return usageError{fmt.Errorf("EDGED_MODEL: %w", err)}
	}
	return err
}

func (c runCommand) serve(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	if err := s.worker.Check(); err != nil {
		return err
	}
	if s.Device == "" {
		if s.Device, err = config.DeviceName(os.DirFS("/")); err != nil {
			return usageError{err}
		}
	}
	model, err := s.place(ctx, "")
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return err
	}
	defer model.Close()
	classifier, err := model.NewClassifier(int(s.Threads))
	if err != nil {
		return err
	}
	defer classifier.Close()

	if !s.Broker.IsSet() {
		stop, err := publish.StartEmbedded(ctx, string(s.MQTTListen), s.ListenPassword)
		if err != nil {
			return err // Not a usage error: at boot, the address may only be late.
		}
		defer stop()
	}
	topics := publish.Topics{Prefix: string(s.TopicPrefix), Device: string(s.Device)}
	s.log.Info("publishing", "topics", topics.Prefix+"/"+topics.Device+"/#", "source", s.Source)
	// Ready does not wait for the camera or the broker: either may be late for hours.
	if err := systemd.Ready(fmt.Sprintf("Device %s, on the %s", s.Device, model.Accelerator())); err != nil {
		return fmt.Errorf("notifying systemd: %w", err)
	}
	return daemon.Daemon{
		Cameras:   cameras(s.Settings, classifier),
		Worker:    s.worker,
		Publisher: publish.NewPublisher(s.BrokerInUse(), topics, s.log),
		Log:       s.log,
	}.Run(ctx)
}

func cameras(s config.Settings, classifier *infer.Classifier) []daemon.Camera {
	rules := watch.Rules{Threshold: float32(s.Threshold), Hold: time.Duration(s.Hold), HoldUnknown: time.Duration(s.HoldUnknown)}
	return []daemon.Camera{{
		Name: api.MainCamera, Source: s.Source, Interval: time.Duration(s.FPS), SkipUnchanged: bool(s.SkipUnchanged),
		Zones: []daemon.Zone{{Name: api.WholeZone, Area: wire.Whole, Classifier: classifier, Rules: rules}},
	}}
}
