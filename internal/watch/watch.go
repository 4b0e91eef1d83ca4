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
)

// Rules say when a label counts.
type Rules struct {
	Threshold float32
	// Hold is how long a new label must last, and HoldUnknown how long doubt must.
	Hold, HoldUnknown time.Duration
}

// Zone is the state of one zone. It starts unavailable.
type Zone struct {
	rules Rules
	state api.State
	// rival is the label that is waiting out its hold, if any. unconfirmed is when the steady label was first contradicted.
	rival       api.State
	unconfirmed time.Time
	classified  time.Time
}

// New returns an unavailable zone.
func New(rules Rules, now time.Time) *Zone {
	return &Zone{rules: rules, state: api.State{Label: api.Unavailable, Since: now}}
}

// State returns the steady label, with its confidence when it became so.
func (z *Zone) State() api.State { return z.state }

// Observe takes a classification of the frame captured at the given time, and reports whether the state changed.
func (z *Zone) Observe(ranking api.Ranking, captured time.Time) bool {
	z.classified = captured
	threshold := z.rules.Threshold
	if ranking.Label == z.state.Label {
		threshold *= keepShare
	}
	seen, hold := api.State{Label: ranking.Label, Confidence: ranking.Confidence, Since: captured}, z.rules.Hold
	if ranking.Confidence < threshold {
		seen.Label, hold = api.Unknown, z.rules.HoldUnknown
	}

	switch seen.Label {
	case z.state.Label:
		z.rival = api.State{}
		return false
	case z.rival.Label:
		seen.Since = z.rival.Since
	}
	if z.rival.Label == "" {
		z.unconfirmed = captured
	}
	z.rival = seen

	switch {
	case z.state.Label == api.Unavailable || captured.Sub(seen.Since) >= hold:
		z.state, z.rival = seen, api.State{}
		return true
	case z.state.Label != api.Unknown && captured.Sub(z.unconfirmed) >= max(z.rules.Hold, z.rules.HoldUnknown):
		// Rivals that take turns never win, but the steady label is no longer true either.
		z.state = api.State{Label: api.Unknown, Confidence: seen.Confidence, Since: z.unconfirmed}
		return true
	}
	return false
}

// Withdraw makes the zone unavailable, and reports whether the state changed.
func (z *Zone) Withdraw(now time.Time) bool {
	if z.state.Label == api.Unavailable {
		return false
	}
	*z = *New(z.rules, now)
	return true
}

// NeedsLook reports whether the zone should be classified even if its picture has not changed.
func (z *Zone) NeedsLook(now time.Time) bool {
	return z.state.Label == api.Unavailable || z.rival.Label != "" || now.Sub(z.classified) >= recheck
}
