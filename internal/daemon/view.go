package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"edged/camera"
	"edged/camera/wire"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/retry"
)

// view is the running state of one camera.
type view struct {
	config.Camera
	d *Daemon
	// urgent has the worker told of the plan at once. taken and resumed wake the view's own goroutine.
	urgent, taken, resumed chan struct{}

	zones          []*zone
	online, paused bool
	// hardware says that a Jetson's decoder is in use.
	hardware bool
	// interrupt ends the watching, for a pause.
	interrupt func()
	failure   error
	lastPlan  *wire.Plan
	peeks     []*peek
	// Looks are numbered. Those up to served have had their frame.
	asked, served     int
	failures, dropped uint64
}

func (d *Daemon) newView(c config.Camera) *view {
	v := &view{
		Camera: c, d: d, urgent: make(chan struct{}, 1), taken: make(chan struct{}, 1), resumed: make(chan struct{}, 1),
		paused: slices.Contains(d.Memory.Get().Paused, c.Name), interrupt: func() {}, lastPlan: &wire.Plan{},
	}
	d.Publisher.CameraStatus(v.Name, v.status())
	return v
}

func (v *view) status() string {
	switch {
	case v.paused:
		return api.Paused
	case v.online:
		return api.Online
	}
	return api.Offline
}

func (v *view) onlyWhenAsked() bool { return time.Duration(v.FPS) == wire.OnlyWhenAsked }

// run keeps a worker on the camera, unless it is paused.
func (v *view) run(ctx context.Context) error {
	for ctx.Err() == nil {
		watching, interrupt := context.WithCancelCause(ctx)
		v.d.mu.Lock()
		paused := v.paused
		v.interrupt = func() { interrupt(nil) }
		v.d.mu.Unlock()
		if paused {
			select {
			case <-v.resumed:
			case <-ctx.Done():
			}
		} else {
			v.watch(watching, interrupt)
		}
		if interrupt(nil); errors.Is(context.Cause(watching), camera.ErrNoLibrary) {
			return context.Cause(watching)
		}
	}
	return context.Cause(ctx)
}

func (v *view) watch(ctx context.Context, fail func(error)) {
	retry.Forever(ctx, v.d.Log.With("camera", v.Name), "the camera", func(ctx context.Context, up func()) error {
		err := v.d.Worker.Watch(ctx, v.Source, v.plan, v.urgent, func(reply wire.Reply) {
			up()
			v.see(ctx, reply)
			v.awaitTurn(ctx)
		})
		if errors.Is(err, camera.ErrNoLibrary) {
			fail(err)
		}
		v.d.mu.Lock()
		defer v.d.mu.Unlock()
		if ctx.Err() == nil {
			v.failure, v.failures = err, v.failures+1
			v.withdraw("the camera is offline")
		}
		return err
	})
}

// see queues a reply's crops.
func (v *view) see(ctx context.Context, reply wire.Reply) {
	v.d.mu.Lock()
	defer v.d.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if !v.online {
		v.online, v.failure = true, nil
		v.d.Publisher.CameraStatus(v.Name, v.status())
	}
	if v.hardware = reply.Hardware; reply.Notice != "" {
		v.d.Log.Warn(reply.Notice, "camera", v.Name)
	}
	v.dropped, v.served = v.dropped+uint64(reply.Dropped), max(v.served, reply.Look)
	if v.servePeeks(reply); v.onlyWhenAsked() && reply.Look == 0 {
		return // The frame was for the page, which asks for no label.
	}
	replaced := false
	for _, c := range reply.Crops {
		// A crop for a box that is gone was made under an older plan.
		if i := slices.IndexFunc(v.zones, func(z *zone) bool { return z.box == c.Box }); i >= 0 {
			replaced = replaced || v.zones[i].crop != nil
			v.zones[i].offer(crop{Crop: c, captured: reply.Captured, arrived: time.Now(), look: reply.Look})
		}
	}
	if replaced {
		v.dropped++
	}
}

// awaitTurn holds the next request back until the last crop is being classified, so that decoding overlaps
// inference and makes nothing in vain. After a heartbeat it gives up, and newer crops replace those that wait.
func (v *view) awaitTurn(ctx context.Context) {
	waiting := func() bool {
		v.d.mu.Lock()
		defer v.d.mu.Unlock()
		return slices.ContainsFunc(v.zones, func(z *zone) bool { return z.crop != nil })
	}
	for giveUp := time.After(wire.Heartbeat); waiting(); {
		select {
		case <-v.taken:
		case <-giveUp:
			return
		case <-ctx.Done():
			return
		}
	}
}

// plan returns what the zones want now.
func (v *view) plan() *wire.Plan {
	v.d.mu.Lock()
	defer v.d.mu.Unlock()
	next := &wire.Plan{Number: v.lastPlan.Number + 1, Interval: time.Duration(v.FPS)}
	if v.asked > v.served {
		next.Look = v.asked
	}
	now := time.Now()
	for i, z := range v.zones {
		next.Boxes = append(next.Boxes, z.wantedBox(now))
		if i == 0 || z.patience() < next.Patience {
			next.Patience = z.patience()
		}
		if z.isKeptWaiting(now) {
			next.Interval = min(next.Interval, wire.Heartbeat)
		}
	}
	v.planPeeks(next)
	if last := v.lastPlan; next.Look != last.Look || next.Interval != last.Interval || next.Patience != last.Patience ||
		next.PreviewWidth != last.PreviewWidth || !slices.Equal(next.Boxes, last.Boxes) {
		v.lastPlan = next
	}
	return v.lastPlan
}

// withdraw takes the camera and its labels offline. Looks that wait get the reason.
func (v *view) withdraw(reason string) {
	v.online, v.served = false, v.asked
	v.d.Publisher.CameraStatus(v.Name, v.status())
	for _, z := range v.zones {
		z.renewBox()
		z.refuseLooks(len(z.looks), reason)
		z.withdraw(time.Now())
	}
}
