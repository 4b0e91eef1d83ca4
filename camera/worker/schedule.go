package worker

import (
	"slices"
	"time"

	"edged/camera/wire"
)

// schedule decides which frames of a live source are wanted.
type schedule struct {
	interval time.Duration
	due      time.Time
	// asks has the looks that edged has no answer to, oldest first. Those up to served have been answered.
	asks   []ask
	served int
}

type ask struct {
	look int
	at   time.Time
}

// wish is why a frame is wanted, as known before it is read.
type wish struct {
	due  bool
	look int
}

func (s *schedule) replan(plan wire.Plan, now time.Time) {
	if s.interval < 0 {
		s.due = time.Time{}
	}
	s.due, s.interval = s.due.Add(plan.Interval-s.interval), plan.Interval
	if plan.Look > s.highest() {
		s.asks = append(s.asks, ask{plan.Look, now})
	}
}

func (s *schedule) highest() int {
	if len(s.asks) == 0 {
		return 0
	}
	return s.asks[len(s.asks)-1].look
}

// confirm takes edged's word for which looks are served, since it may have discarded an answer.
func (s *schedule) confirm(served int) {
	s.served = served
	s.asks = slices.DeleteFunc(s.asks, func(a ask) bool { return a.look <= served })
}

func (s *schedule) wish(now time.Time) (w wish) {
	if s.highest() > s.served {
		w.look = s.highest()
	}
	if w.due = s.interval >= 0 && !now.Before(s.due); w.due {
		// Looks keep to a grid, which holds their mean rate. After a gap the grid starts anew.
		if s.due = s.due.Add(s.interval); s.due.Before(now) {
			s.due = now.Add(s.interval / 2)
		}
	}
	return w
}

// answers returns the highest open look that a frame is fresh enough for, or zero. Its read must have begun after the
// asking too, since a snapshot is dated by its arrival.
func (s *schedule) answers(w wish, earliest time.Time) int {
	for _, a := range slices.Backward(s.asks) {
		if a.look > s.served && a.look <= w.look && !earliest.Before(a.at) {
			return a.look
		}
	}
	return 0
}
