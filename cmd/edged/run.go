package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"edged/infer"
	"edged/internal/api"
	"edged/internal/daemon"
	"edged/internal/store"
	"edged/internal/web"
	"edged/internal/workshop"
	"edged/publish"
	"edged/publish/outbox"
	"edged/systemd"
)

type runCommand struct{ envFileFlag }

func (c runCommand) Run(ctx context.Context) error {
	systemd.CrashBySignal()
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	if err := s.worker.Check(); err != nil {
		return err
	}
	topics, hardware, err := s.identity()
	if err != nil {
		return err
	}
	servers := newServers(ctx, s)
	defer servers.stop()
	d := newDaemon(s, topics, s.stateDir().DeviceDir(topics, hardware), servers.problems)
	switch err := d.Load(ctx); {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return asWrongSetting(err)
	}

	if !s.Broker.IsSet() {
		if err := servers.startBroker(); err != nil {
			return err
		}
	}
	if s.HTTPListen != "" {
		servers.startPage(web.Server{Workshop: &workshop.Workshop{Daemon: d, TeachCommand: s.teachChild}, Access: s.Access(), Hosts: s.pageHosts()})
	}
	s.log.Info("publishing", "topics", topics.All(), "cameras", s.CameraNames(), "state", s.stateDir())
	// Ready does not wait for a camera or the broker: either may be late for hours.
	if err := systemd.Ready(fmt.Sprintf("Device %s, on the %s", topics.Device, d.Health().Accelerator)); err != nil {
		return fmt.Errorf("notifying systemd: %w", err)
	}
	go reload(ctx, d, reloads) // Not waited for: it may be reading from a disk that hangs.
	return d.Run(ctx)
}

// asWrongSetting marks the failures to load that a restart would only repeat.
func asWrongSetting(err error) error {
	if errors.Is(err, infer.ErrBadModel) || errors.Is(err, infer.ErrNoGPU) || errors.Is(err, api.ErrInvalid) {
		return usageError{err}
	}
	return err
}

func newDaemon(s setup, topics publish.Topics, deviceDir string, problems func() []string) *daemon.Daemon {
	if others := store.OtherDevices(deviceDir); len(others) > 0 {
		s.log.Warn("this is a clone or has a new name, so what was stored before is set aside", "in", others)
	}
	events, memory := outbox.Open(filepath.Join(deviceDir, "outbox"), int64(s.OutboxSize), s.log), store.OpenMemory(deviceDir, s.log)
	s.engine.OnGiveWay = s.logGiveWay
	return daemon.New(daemon.Parts{
		Settings: s.Settings, State: s.stateDir(), Worker: s.worker, Engine: s.engine, Outbox: events, Memory: memory,
		Log: s.log, Problems: problems, Progress: systemd.Progress,
		Publisher: publish.NewPublisher(publish.Options{
			Broker: s.BrokerInUse(), Topics: topics, HomeAssistant: bool(s.HomeAssistant), Snapshots: bool(s.Snapshots), Outbox: events, Log: s.log,
			Announced: memory.Get().Announced,
			Remember:  func(a publish.Announced) { memory.Update(func(r *store.Remembered) { r.Announced = a }) },
		}),
	})
}

func reload(ctx context.Context, d *daemon.Daemon, requests <-chan os.Signal) {
	for {
		select {
		case <-requests:
		case <-ctx.Done():
			return
		}
		if err := d.Load(ctx); err == nil {
			d.Log.Info("zones and models reloaded")
		} else if ctx.Err() == nil {
			d.Log.Error("the old zones and models stay in use", "cause", err)
		}
	}
}
