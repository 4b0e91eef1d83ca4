package worker

import (
	"sync"
	"sync/atomic"
	"time"

	"edged/camera/wire"
)

// calmTime is how long a scene must have been still before looks at it are put off, since making up for them is extra work.
const calmTime = time.Second

// watcher looks at frames under the present plan, and is a stream's viewer. Its methods are safe for concurrent use.
type watcher struct {
	*live
	plan atomic.Pointer[wire.Plan]

	rendering sync.Mutex
	renderer  renderer
	// stillUnder is the plan under which no look has yielded anything, since stillSince.
	stillUnder *wire.Plan
	stillSince time.Time
}

// render closes the frame.
func (w *watcher) render(f frame) (wire.Reply, error) {
	w.rendering.Lock()
	defer w.rendering.Unlock()
	plan := w.plan.Load()
	reply, err := w.renderer.render(f, plan)
	switch {
	case f.skipped():
	case err != nil || reply.Crops != nil || reply.Preview != nil:
		w.stillUnder = nil
	case w.stillUnder != plan:
		w.stillUnder, w.stillSince = plan, f.captured
	}
	return reply, err
}

// discard makes up for a reply that edged has not used.
func (w *watcher) discard(reply wire.Reply) {
	w.rendering.Lock()
	w.renderer.changes.forget(reply.Crops)
	w.rendering.Unlock()
	w.retry(0)
}

func (w *watcher) patience() time.Duration {
	w.rendering.Lock()
	defer w.rendering.Unlock()
	if plan := w.plan.Load(); plan == w.stillUnder && plan.Look == 0 && time.Since(w.stillSince) >= calmTime {
		return min(plan.Patience, maxLag-plan.Interval) // The look that settles it may come an interval later.
	}
	return 0
}

func (w *watcher) seesChange(f frame) bool {
	w.rendering.Lock()
	defer w.rendering.Unlock()
	return w.renderer.seesChange(f, w.plan.Load())
}
