// Package watch turns a zone's scores into a steady state. It is pure logic: all times are given to it.
package watch

import (
	"time"

	"edged/internal/api"
)

const (
	// keepShare is the share of the threshold that keeps a label once it is steady.
	keepShare = 0.8
	// recheck is the longest that an unchanged zone goes unclassified.
	recheck = 30 * time.Second
	// mostPatience keeps a picture that is gone back to fresh enough to be classified.
	mostPatience = 1500 * time.Millisecond
)

// Rules say when a label counts.
type Rules struct {
	Threshold float32
	// Hold is how long a new label must last, and HoldUnknown how long doubt must.
	Hold, HoldUnknown time.Duration
}

// Zone is the state of one zone. It starts unavailable.
type Zone struct {
	Rules Rules
	// steady outlasts an outage, so that the same scene has the same label afterwards.
	steady api.State
	// withdrawn is since when the zone has been unavailable, if it is.
	withdrawn time.Time
	// rival is the label that is waiting out its hold, if any. unconfirmed is when the steady label was first contradicted.
	rival       api.State
	unconfirmed time.Time
	classified  time.Time
	// afresh spares the next label its hold.
	afresh bool
}

// New returns an unavailable zone. before is its steady state in an earlier run, as far as that is known.
func New(rules Rules, before api.State, now time.Time) *Zone {
	return &Zone{Rules: rules, steady: before, withdrawn: now}
}

// State returns the steady label, with its confidence when it became so.
func (z *Zone) State() api.State {
	if !z.withdrawn.IsZero() {
		return api.State{Label: api.Unavailable, Since: z.withdrawn}
	}
	return z.steady
}

// Observe takes a classification of the frame captured at the given time, and reports whether the state changed.
func (z *Zone) Observe(ranking api.Ranking, captured time.Time) bool {
	before := z.State()
	z.classified = captured
	seen := api.State{Label: z.labelOf(ranking), Confidence: ranking.Confidence, Since: captured}
	if seen.Label != z.steady.Label {
		z.contradict(seen)
		return z.State() != before
	}
	if z.steady.Since.IsZero() {
		z.steady = seen
	}
	z.settle(z.steady)
	return z.State() != before
}

// labelOf returns what a classification counts as.
func (z *Zone) labelOf(ranking api.Ranking) string {
	threshold := z.Rules.Threshold
	if ranking.Label == z.steady.Label {
		threshold *= keepShare
	}
	if ranking.Confidence < threshold {
		return api.Unknown
	}
	return ranking.Label
}

func (z *Zone) contradict(seen api.State) {
	captured, hold := seen.Since, z.Rules.Hold
	if seen.Label == api.Unknown {
		hold = z.Rules.HoldUnknown
	}
	switch z.rival.Label {
	case "":
		z.unconfirmed = captured
	case seen.Label:
		seen.Since = z.rival.Since
	}
	z.rival = seen
	switch {
	case z.steady.Label == "" || z.afresh || captured.Sub(seen.Since) >= hold:
		z.settle(seen)
	case z.State().Label != api.Unknown && captured.Sub(z.unconfirmed) >= max(z.Rules.Hold, z.Rules.HoldUnknown):
		// Rivals that take turns never win, but the steady label is no longer true either.
		z.steady, z.withdrawn = api.State{Label: api.Unknown, Confidence: seen.Confidence, Since: z.unconfirmed}, time.Time{}
	}
}

func (z *Zone) settle(state api.State) {
	z.steady, z.rival, z.withdrawn, z.afresh = state, api.State{}, time.Time{}, false
}

// StartAfresh has the next label count as a first one. Until then, the present one stays.
func (z *Zone) StartAfresh() { z.afresh = true }

// Withdraw makes the zone unavailable.
func (z *Zone) Withdraw(now time.Time) {
	if z.withdrawn.IsZero() {
		z.withdrawn = now
	}
	z.steady.Since, z.rival = time.Time{}, api.State{}
}

// NeedsLook reports whether the zone should be classified even if its picture has not changed.
func (z *Zone) NeedsLook(now time.Time) bool {
	return !z.withdrawn.IsZero() || z.rival.Label != "" || now.Sub(z.classified) >= recheck
}

// Patience is a span within which no other label can both appear and win. So looks may be passed over for that long,
// if they are gone back to whenever the next one does not confirm the steady label.
func (z *Zone) Patience() time.Duration {
	if !z.withdrawn.IsZero() || z.rival.Label != "" || z.afresh {
		return 0
	}
	return min(z.Rules.Hold, z.Rules.HoldUnknown, mostPatience)
}

// CanPassOver reports whether a look lies within the zone's patience of the last one that was classified.
func (z *Zone) CanPassOver(captured time.Time) bool {
	return captured.After(z.classified) && captured.Sub(z.classified) < z.Patience()
}

// Confirms reports whether a classification counts as the steady label, which makes the looks before it irrelevant.
func (z *Zone) Confirms(ranking api.Ranking) bool { return z.labelOf(ranking) == z.steady.Label }
