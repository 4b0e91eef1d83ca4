package worker

import (
	"errors"
	"fmt"
	"time"
)

const (
	// maxLag is how far behind a source's own timestamps a frame may arrive and still be used.
	maxLag = 2 * time.Second
	// A camera's clock may lose one part in driftParts, twenty times what a poor crystal does.
	driftParts = 500
)

var errFrozen = errors.New("the camera is frozen: its timestamps do not advance")

// timeline dates frames by a source's timestamps. The frame that arrived soonest after its stamp sets the
// source's clock against ours, and the others are late by as much as they took longer.
type timeline struct {
	// stamp and at are of the last frame. step led to the last one that followed in order.
	stamp, step time.Duration
	at          time.Time
}

// date returns when a frame would have arrived had nothing held it up, or why it is not to be used.
// The first frame is not: it takes two to tell that a camera runs.
func (t *timeline) date(stamp time.Duration, arrived time.Time) (time.Time, error) {
	step := stamp - t.stamp
	t.stamp = stamp
	switch {
	case t.at.IsZero():
		t.at = arrived
		return t.at, errFrozen
	case step == 0:
		return t.at, errFrozen
	case step < 0: // The camera's clock was set, or has wrapped.
		step = t.step
	default:
		t.step = min(step, time.Second)
	}
	if t.at = t.at.Add(step).Add(step / driftParts); t.at.After(arrived) {
		t.at = arrived
	}
	return t.dateEarlier(0, arrived)
}

// dateEarlier is date for a frame that was taken so long before the last one, and sent after it.
func (t *timeline) dateEarlier(by time.Duration, arrived time.Time) (time.Time, error) {
	at := t.at.Add(-by)
	if lag := arrived.Sub(at); lag > maxLag {
		return at, fmt.Errorf("frames arrive %.1f s late: the network or this device is too slow for so many pixels", lag.Seconds())
	}
	return at, nil
}

// mark dates a frame, or marks it as missed.
func (t *timeline) mark(f frame, stamp time.Duration, arrived time.Time) frame {
	var err error
	if f.captured, err = t.date(stamp, arrived); err != nil {
		return f.miss(err)
	}
	return f
}
