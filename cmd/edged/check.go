package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"edged/camera/wire"
	"edged/infer"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/daemon"
	"edged/internal/store"
	"edged/internal/text"
	"edged/publish"
	"edged/systemd"
)

type checkCommand struct {
	envFileFlag
	Offline bool `help:"Check only the settings, zones and models: no camera, GPU or broker."`
}

// checkup prints a line for each thing that it tries.
type checkup struct {
	setup
	// running is the health of the daemon, if it runs. It holds things that a check would otherwise find taken.
	running api.Health
	faults  int
	worst   error
}

func (c checkCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	if _, err := os.Stat(systemd.StateDir); err == nil && s.StateDir == "" && c.path() == defaultEnvFile {
		s.StateDir = systemd.StateDir // It is the service that is being checked.
	}
	topics, _, err := s.identity()
	if err != nil {
		return err
	}
	k := &checkup{setup: s}
	k.report("settings", "topics are "+topics.All(), nil)
	if c.Offline {
		k.engine.Accelerator = infer.CPU
	}
	k.checkZones(ctx, !c.Offline)
	if !c.Offline {
		k.running, _ = s.client().Status(ctx)
		k.report("state directory", string(s.stateDir()), s.stateDir().CheckWritable())
		k.checkCameras(ctx)
		k.report("broker", "a message came back through "+s.BrokerInUse().String(), k.roundTrip(ctx, topics))
		k.checkPage(ctx)
	}
	if k.faults == 0 {
		return nil
	}
	if err = fmt.Errorf("%d of the checks failed", k.faults); errors.As(k.worst, new(usageError)) {
		return usageError{err}
	}
	return err
}

func (k *checkup) report(what, finding string, err error) {
	verdict := "ok   "
	if err != nil {
		verdict, finding, k.faults, k.worst = "FAULT", err.Error(), k.faults+1, errors.Join(k.worst, asWrongSetting(err))
	}
	fmt.Println(text.Printable(fmt.Sprintf("%s %s: %s", verdict, what, finding)))
}

func (k *checkup) checkZones(ctx context.Context, withGPU bool) {
	zones, err := k.stateDir().ReadZones(k.CameraNames())
	var names []string
	for _, zone := range zones {
		names = append(names, zone.String())
	}
	if k.report("zones", strings.Join(names, ", "), err); err != nil {
		zones = []store.Zone{{}} // The default model can still be tried.
	}
	tried := map[string][]string{}
	for _, zone := range zones {
		err := daemon.OpenModel(k.Settings, k.stateDir(), zone, func(path string, hints infer.Hints) (labels []string, err error) {
			if _, known := tried[path]; !known {
				tried[path], err = k.tryModel(ctx, path, hints, withGPU)
			}
			return tried[path], err
		})
		if err != nil {
			k.report("model", "", err)
		}
	}
}

func (k *checkup) tryModel(ctx context.Context, path string, hints infer.Hints, withGPU bool) (labels []string, err error) {
	model, err := k.engine.Place(ctx, path, hints)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	classifier, err := model.NewClassifier(int(k.Threads))
	if err != nil {
		return nil, err
	}
	defer classifier.Close()
	if _, err := classifier.Classify(infer.GeneratedPicture(model.Width(), model.Height(), 0)); err != nil {
		return nil, err
	}
	finding := fmt.Sprintf("%d classes", len(model.Card.Labels))
	if withGPU {
		finding += fmt.Sprintf("; on the %s: %s", model.Accelerator(), model.Reason)
	}
	k.report("model "+model.Name, finding, nil)
	return model.Card.Labels, nil
}

func (k *checkup) checkCameras(ctx context.Context) {
	failures := make([]error, len(k.Cameras))
	var tasks sync.WaitGroup
	for i, camera := range k.Cameras {
		tasks.Go(func() { failures[i] = k.tryCamera(ctx, camera) })
	}
	tasks.Wait()
	for i, camera := range k.Cameras {
		source := camera.Source.String()
		held := slices.ContainsFunc(k.running.Cameras, func(c api.CameraHealth) bool { return c.Source == source && c.Status == api.Online })
		if isLocal := strings.HasPrefix(source, "/dev/") || strings.HasPrefix(source, "csi:"); failures[i] != nil && held && isLocal {
			k.report("camera "+camera.Name, source+" is in use by the daemon, which gets its frames", nil)
		} else {
			k.report("camera "+camera.Name, "a frame came from "+source, failures[i])
		}
	}
}

func (k *checkup) tryCamera(ctx context.Context, camera config.Camera) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	plan := &wire.Plan{Number: 1, Boxes: []wire.Box{{Area: wire.Whole, Width: 32, Height: 32, Always: true}}}
	err := k.worker.Watch(watching, camera.Source, func() *wire.Plan { return plan }, nil, func(reply wire.Reply) {
		if len(reply.Crops) > 0 {
			stop()
		}
	})
	if watching.Err() != nil {
		return ctx.Err()
	}
	return err
}

// roundTrip starts the embedded broker for the purpose, unless the daemon has.
func (k *checkup) roundTrip(ctx context.Context, topics publish.Topics) error {
	// Without its page, a daemon cannot be told from another broker.
	if !k.Broker.IsSet() && k.running.Broker.Address != k.BrokerInUse().String() {
		servers := newServers(ctx, k.quiet())
		defer servers.stop()
		if err := servers.startBroker(); err != nil && (k.HTTPListen != "" || !errors.Is(err, syscall.EADDRINUSE)) {
			return err
		}
	}
	return publish.RoundTrip(ctx, k.BrokerInUse(), topics)
}

func (k *checkup) checkPage(ctx context.Context) {
	if k.HTTPListen == "" {
		return
	}
	address := k.Access().LocalURL("http", string(k.HTTPListen))
	if k.running.Device != "" {
		k.report("page", "the daemon answers at "+address, nil)
		return
	}
	listener, err := k.listenForPage(ctx)
	if k.report("page", "no daemon runs; it would answer at "+address, err); err == nil {
		listener.Close()
	}
}
