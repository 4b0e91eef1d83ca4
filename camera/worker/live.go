package worker

import (
	"sync"
	"time"

	"edged/camera/wire"
)

// live reads a source as fast as it sends, so that no backlog forms, and keeps the newest frame that is due.
type live struct {
	mu       sync.Mutex
	changed  sync.Cond
	interval time.Duration
	due      time.Time
	newest   *frame
	dropped  int
	taken    time.Time
	err      error
	stopped  bool
}

// startLive takes over the source.
func startLive(s source, interval time.Duration) *live {
	l := &live{interval: interval}
	l.changed.L = &l.mu
	go func() {
		defer s.close()
		for l.put(s.next(l.isDue())) {
		}
	}()
	return l
}

func (l *live) isDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Before(l.due) {
		return false
	}
	// Looks keep to a grid, which holds their mean rate. After a gap the grid starts anew.
	if l.due = l.due.Add(l.interval); l.due.Before(now) {
		l.due = now.Add(l.interval / 2)
	}
	return true
}

// put offers a frame, and reports whether to read on.
func (l *live) put(f frame, err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.stopped:
		f.close()
		return false
	case err != nil:
		l.err = err
	case f.skipped() && (l.newest != nil || time.Since(l.taken) < wire.Heartbeat):
		return true
	default:
		if l.newest != nil && !l.newest.skipped() {
			l.newest.close()
			l.dropped++
		}
		l.newest = &f
	}
	l.changed.Signal()
	return err == nil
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
	return f, dropped, nil
}

func (l *live) setInterval(interval time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due, l.interval = l.due.Add(interval-l.interval), interval
}

// wantNext makes the next frame due.
func (l *live) wantNext() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due = time.Time{}
}

// stop has the source closed once its present read returns.
func (l *live) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped = true; l.newest != nil {
		l.newest.close()
	}
}
