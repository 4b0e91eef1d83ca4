package daemon

import (
	"slices"
	"sync/atomic"
	"time"

	"edged/camera/wire"
	"edged/internal/api"
	"edged/internal/watch"
	"edged/publish"
)

// view is the running state of one camera. Only its plan may be used outside the classifying goroutine.
type view struct {
	Camera
	publisher           *publish.Publisher
	states              []*watch.Zone // one for each zone
	online              bool
	plan                atomic.Pointer[wire.Plan]
	classified, dropped int
}

func newView(c Camera, publisher *publish.Publisher) *view {
	v := &view{Camera: c, publisher: publisher}
	publisher.CameraStatus(c.Name, api.Offline)
	for _, zone := range c.Zones {
		state := watch.New(zone.Rules, time.Now())
		v.states = append(v.states, state)
		publisher.State(c.Name, zone.Name, state.State())
	}
	v.plan.Store(&wire.Plan{})
	v.replan()
	return v
}

// see classifies a reply's crops. Every plan has one box for each zone, in order, so replies to an older plan fit too.
func (v *view) see(reply wire.Reply) error {
	if !v.online {
		v.online = true
		v.publisher.CameraStatus(v.Name, api.Online)
	}
	v.dropped += reply.Dropped
	for _, crop := range reply.Crops {
		zone, state := v.Zones[crop.Box], v.states[crop.Box]
		ranking, err := zone.Classifier.Classify(crop.RGB)
		if err != nil {
			return err
		}
		v.classified++
		v.publisher.Result(v.Name, zone.Name, api.Result{
			Ranking: ranking, Time: reply.Captured, LatencyMS: api.Milliseconds(time.Since(reply.Captured)), Model: zone.Classifier.Model.Name,
		})
		if state.Observe(ranking, reply.Captured) {
			v.publisher.State(v.Name, zone.Name, state.State())
		}
	}
	v.replan()
	return nil
}

// withdraw takes the camera and its labels offline.
func (v *view) withdraw() {
	v.online = false
	v.publisher.CameraStatus(v.Name, api.Offline)
	for i, state := range v.states {
		if state.Withdraw(time.Now()) {
			v.publisher.State(v.Name, v.Zones[i].Name, state.State())
		}
	}
	v.replan()
}

// replan replaces the plan if the zones now want something else.
func (v *view) replan() {
	var boxes []wire.Box
	for i, zone := range v.Zones {
		box := wire.BoxFor(zone.Classifier.Model.Graph, zone.Area)
		box.Always = !v.SkipUnchanged || v.states[i].NeedsLook(time.Now())
		boxes = append(boxes, box)
	}
	if old := v.plan.Load(); !slices.Equal(old.Boxes, boxes) {
		v.plan.Store(&wire.Plan{Number: old.Number + 1, Interval: v.Interval, Boxes: boxes})
	}
}
