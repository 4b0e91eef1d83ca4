package worker

import (
	"time"

	"edged/camera/wire"
)

// schedule decides which frames of a live source are wanted.
type schedule struct {
	interval time.Duration
	due      time.Time
	// look is the highest that was asked for, and asked is when. It is open while it is above served.
	look, served int
	asked        time.Time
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
	if plan.Look > s.look {
		s.look, s.asked = plan.Look, now
	}
}

func (s *schedule) wish(now time.Time) (w wish) {
	if s.look > s.served {
		w.look = s.look
	}
	if w.due = s.interval >= 0 && !now.Before(s.due); w.due {
		// Looks keep to a grid, which holds their mean rate. After a gap the grid starts anew.
		if s.due = s.due.Add(s.interval); s.due.Before(now) {
			s.due = now.Add(s.interval / 2)
		}
	}
	return w
}

// answers returns the open look that a frame is fresh enough for, or zero. Its read must have begun after the
// asking too, since a snapshot is dated by its arrival.
func (s *schedule) answers(w wish, earliest time.Time) int {
	if w.look == s.look && w.look > s.served && !earliest.Before(s.asked) {
		return w.look
	}
	return 0
}
