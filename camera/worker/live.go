package worker

import (
	"sync"
	"time"

	"edged/camera/wire"
)

// A live source may go without a usable frame for this long before it counts as failed.
const missTolerance = 4 * time.Second

// live reads a source as fast as it sends, so that no backlog forms, and keeps the newest frame that is due.
type live struct {
	mu      sync.Mutex
	changed sync.Cond
	schedule
	newest  *frame
	dropped int
	taken   time.Time
	// missing is when the source began to miss every frame.
	missing time.Time
	err     error
}

func newLive() *live {
	l := &live{}
	l.changed.L = &l.mu
	return l
}

// read takes over the source, until it fails.
func (l *live) read(s source) {
	defer s.close()
	// Looks are spaced by the source's time, so that a brief backlog costs none. It never runs backwards.
	for now, more := time.Now(), true; more; {
		l.mu.Lock()
		w := l.wish(now)
		l.mu.Unlock()
		f, err := s.next(w.due || w.look != 0)
		if f.captured.After(now) {
			now = f.captured
		}
		more = l.put(w, f, err)
	}
}

// put offers the frame that was read for a wish, and reports whether to read on.
func (l *live) put(w wish, f frame, err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.err = err
		l.changed.Broadcast()
		return false
	}
	if f.missed != nil {
		if w.due {
			l.due = time.Time{}
		}
		if l.missing.IsZero() {
			l.missing = time.Now()
		} else if time.Since(l.missing) > missTolerance {
			l.err = f.missed
			l.changed.Broadcast()
		}
		return l.err == nil
	}
	l.missing = time.Time{}
	if f.look = l.answers(w, f.captured.Add(-f.transit)); f.look == 0 && !w.due {
		f.close()
		f = frame{captured: f.captured, codec: f.codec}
	}
	if f.skipped() && (l.newest != nil && !l.newest.skipped() || time.Since(l.taken) < wire.Heartbeat) {
		return true
	}
	if l.newest != nil && !l.newest.skipped() {
		l.newest.close()
		l.dropped++
	}
	l.newest = &f
	l.changed.Broadcast()
	return true
}

// makeUp offers a frame that must neither replace another nor be replaced.
func (l *live) makeUp(f frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	awaitTaking := func() {
		for l.newest != nil && !l.newest.skipped() {
			l.changed.Wait()
		}
	}
	awaitTaking()
	l.newest = &f
	l.changed.Broadcast()
	awaitTaking()
}

// take waits for a frame that has not been taken. A skipped one is a sign of life.
func (l *live) take() (f frame, dropped int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.newest == nil && l.err == nil {
		l.changed.Wait()
	}
	if l.newest == nil {
		return frame{}, 0, l.err
	}
	f, dropped = *l.newest, l.dropped
	l.newest, l.dropped, l.taken = nil, 0, time.Now()
	l.changed.Broadcast()
	if f.look <= l.served {
		f.look = 0
	}
	l.served = max(l.served, f.look)
	return f, dropped, nil
}

// follow takes in what a request says about which frames are wanted.
func (l *live) follow(request wire.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if request.Plan != nil {
		l.replan(*request.Plan, time.Now())
	}
	if !request.PlanOnly {
		l.confirm(request.Served)
	}
}

// retry makes up for a frame that was taken and came to nothing.
func (l *live) retry(look int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.due = (time.Time{}); look != 0 {
		l.served = min(l.served, look-1)
	}
}
