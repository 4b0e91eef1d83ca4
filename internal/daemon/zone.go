package daemon

import (
	"cmp"
	"image"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"edged/camera/wire"
	"edged/internal/api"
	"edged/internal/gallery"
	"edged/internal/store"
	"edged/internal/wake"
	"edged/internal/watch"
)

const (
	// lateAfter is how long a classification may be due before the label is withdrawn.
	lateAfter    = time.Minute
	snapshotSide = 640
	// maxAge keeps what is classified under 3 s old, although a capture time is only an estimate.
	maxAge = 2400 * time.Millisecond
)

// crop is a zone's picture, on its way to the classifier.
type crop struct {
	wire.Crop
	captured, arrived time.Time
	// look is the last look that it can answer.
	look int
}

// isStale reports a crop that has grown old in the queue. One that arrived old, as a huge photo does, will never come fresher.
func (c *crop) isStale(now time.Time) bool {
	return c.look == 0 && now.Sub(c.captured) > maxAge && c.arrived.Sub(c.captured) <= maxAge
}

// zone is the running state of one zone.
type zone struct {
	store.Zone
	view  *view
	model *model
	watch *watch.Zone
	// box names the zone to the worker. A new one voids the crops that are under way.
	box int
	// crop waits in the queue. due is since when one has waited or been classified, without a result.
	crop *crop
	due  time.Time
	// passed has the crops since the last classification that could be passed over.
	passed    []crop
	late      bool
	looks     []look
	published api.State

	classifications, events uint64
	result                  api.Result
}

// newZone takes up the zone's label where an earlier run left it.
func (v *view) newZone(spec store.Zone, m *model) *zone {
	last := v.d.Outbox.Latest(spec.ZoneID)
	before := api.State{Label: last.Label, Confidence: last.Confidence, Since: last.Time}
	if last.Label == api.Unavailable {
		before = api.State{Label: last.Previous}
	}
	if before.Label != api.Unknown && !slices.Contains(m.Card.Labels, before.Label) {
		before = api.State{}
	}
	z := &zone{Zone: spec, view: v, watch: watch.New(watch.Rules{}, before, time.Now())}
	z.publishState()
	return z
}

// configure keeps the label, until what is new has had its say.
func (z *zone) configure(spec store.Zone, m *model) {
	s := z.view.d.Settings
	rules := watch.Rules{
		Threshold: float32(spec.Threshold.Or(s.Threshold)),
		Hold:      time.Duration(spec.Hold.Or(s.Hold)), HoldUnknown: time.Duration(s.HoldUnknown),
	}
	if z.view.onlyWhenAsked() {
		rules.Hold, rules.HoldUnknown = 0, 0 // A look is the only frame there will be.
	}
	// What another model or box has seen says nothing of this one's first label.
	if z.model != nil && (m.source != z.model.source || spec.Area != z.Area) {
		if z.watch.StartAfresh(); z.view.onlyWhenAsked() {
			z.withdraw(time.Now())
		}
	}
	if m != z.model || spec.Area != z.Area || rules != z.watch.Rules {
		z.renewBox()
		z.view.d.Gallery.EmptyTray(spec.ZoneID)
	}
	z.Zone, z.model, z.watch.Rules = spec, m, rules
}

// renewBox has the worker deliver the next crop, changed or not.
func (z *zone) renewBox() {
	d := z.view.d
	d.lastBox++
	z.box, z.crop, z.passed, z.due, z.late = d.lastBox, nil, nil, time.Time{}, false
	d.queue = slices.DeleteFunc(d.queue, func(queued *zone) bool { return queued == z })
}

func (z *zone) isKeptWaiting(now time.Time) bool {
	return z.crop != nil && now.Sub(z.crop.arrived) > wire.Heartbeat/2
}

// patience is how long the zone's looks may be put off.
func (z *zone) patience() time.Duration {
	if !z.view.d.Settings.SkipUnchanged {
		return 0
	}
	return z.watch.Patience()
}

func (z *zone) wantedBox(now time.Time) wire.Box {
	s := z.view.d.Settings
	box := wire.BoxFor(z.model.Graph, z.Area)
	// A crop that still waits is renewed, so that what is classified is never old. One in hand will settle what is due.
	box.ID, box.Always = z.box, !bool(s.SkipUnchanged) || z.isKeptWaiting(now) || z.due.IsZero() && (z.passed != nil || z.watch.NeedsLook(now))
	if s.Snapshots {
		box.SnapshotSide = snapshotSide
	}
	return box
}

// offer puts the zone in the queue. If it is there already, it keeps its place with the newer crop.
func (z *zone) offer(c crop) {
	d := z.view.d
	if z.crop == nil {
		d.queue = append(d.queue, z)
	} else {
		c.look = max(c.look, z.crop.look)
	}
	if z.crop = &c; z.due.IsZero() {
		z.due = time.Now()
	}
	wake.Up(d.work)
}

// conclude publishes a classification, and what follows from it.
func (z *zone) conclude(c crop, ranking api.Ranking) gallery.Sighting {
	d, now := z.view.d, time.Now()
	result := api.Result{Ranking: ranking, Time: c.captured.UTC(), LatencyMS: api.Milliseconds(now.Sub(c.captured)), Model: z.model.Name}
	z.classifications, z.result, z.due, z.late = z.classifications+1, result, time.Time{}, false
	if z.crop != nil {
		z.due = now
	}
	d.Publisher.Result(z.ZoneID, result)
	z.answerLooks(c.look, result)
	z.watch.Observe(ranking, c.captured)
	seen := gallery.Sighting{Zone: z.ZoneID, Result: result, RGB: c.RGB, Size: image.Pt(z.model.Width(), z.model.Height())}
	// A rival's wait after a restart is no news.
	if z.publishState(); z.published.Label != api.Unavailable {
		seen.Event = z.recordChange()
	}
	if seen.Event != "" && d.Settings.Snapshots {
		d.Publisher.Snapshot(z.ZoneID, c.JPEG)
	}
	if bool(d.Settings.SkipUnchanged) && z.watch.NeedsLook(now) {
		wake.Up(z.view.urgent)
	}
	return seen
}

func (z *zone) withdraw(now time.Time) {
	z.watch.Withdraw(now)
	if z.publishState(); !z.view.d.stopped {
		z.recordChange()
	}
}

func (z *zone) checkLate(now time.Time) {
	if !z.late && !z.due.IsZero() && now.Sub(z.due) > lateAfter {
		z.view.d.Log.Error("a classification is a minute late", "zone", z.ZoneID)
		z.late = true
		z.withdraw(now)
	}
	z.expireLooks(now)
}

func (z *zone) publishState() {
	if state := z.watch.State(); state != z.published {
		z.published = state
		z.view.d.Publisher.State(z.ZoneID, state)
	}
}

// recordChange adds an event, if the label is not the last event's, and returns its id.
func (z *zone) recordChange() string {
	outbox, state := z.view.d.Outbox, z.published
	previous := cmp.Or(outbox.Latest(z.ZoneID).Label, api.Unavailable)
	if state.Label == previous {
		return ""
	}
	z.events++
	return outbox.Add(api.Event{
		ZoneID: z.ZoneID, Label: state.Label, Previous: previous, Confidence: state.Confidence,
		Time: state.Since, ClockSynced: clockSynced(), Model: z.model.Name,
	})
}

// clockSynced asks the kernel whether a time service keeps the clock, as timedatectl does.
func clockSynced() bool {
	const unsyncedMicroseconds = 16_000_000
	var clock unix.Timex
	_, err := unix.Adjtimex(&clock)
	return err == nil && clock.Maxerror < unsyncedMicroseconds
}
